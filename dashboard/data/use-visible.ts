import { useState } from "preact/hooks";
import { useListener } from "./use-listener.ts";

/** False while the tab is hidden. */
export function useVisible(): boolean {
  const [visible, setVisible] = useState(!document.hidden);
  useListener(document, "visibilitychange", () => setVisible(!document.hidden));
  return visible;
}
