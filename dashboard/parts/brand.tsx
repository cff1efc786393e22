export function Brand() {
  return (
    <span class="brand">
      <img src="/assets/icon.svg" alt="" width="24" height="24" />
      bridgenet
    </span>
  );
}
