import { linkTo, linkToDraft } from "../../data/route.ts";

export function StreamLinks({ name }: { name: string }) {
  return (
    <span class="actions">
      <a class="button" href={linkToDraft(name)}>
        Chart it
      </a>
      <a class="button" href={linkTo("tail", name)}>
        Tail
      </a>
      <a class="button" href={linkTo("sources", name)}>
        Sources
      </a>
      <a class="button" href={linkTo("map", name)}>
        Map
      </a>
    </span>
  );
}
