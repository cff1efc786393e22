import { useLayoutEffect, useRef } from "preact/hooks";

/** Listens from the moment that the component renders. A plain effect waits for a frame, and misses events till then. */
export function useListener(target: EventTarget, type: string, listener: () => void): void {
  const latest = useRef(listener);
  latest.current = listener;
  useLayoutEffect(() => {
    const onEvent = () => latest.current();
    target.addEventListener(type, onEvent);
    return () => target.removeEventListener(type, onEvent);
  }, [target, type]);
}
