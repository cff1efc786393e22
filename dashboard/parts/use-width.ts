import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** The width of the element that is given the ref; 0 until it has been laid out. */
export function useWidth() {
  const ref = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const element = ref.current!;
    let frame = 0;
    // A change of layout from inside the observer would be reported as a loop.
    const observer = new ResizeObserver(() => {
      frame = requestAnimationFrame(() => setWidth(element.clientWidth));
    });
    observer.observe(element);
    setWidth(element.clientWidth);
    return () => {
      observer.disconnect();
      cancelAnimationFrame(frame);
    };
  }, []);
  return { ref, width };
}
