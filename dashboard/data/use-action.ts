import { useState } from "preact/hooks";

/** Runs a user's action, and tracks its progress and its error. */
export function useAction() {
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  const run = async (work: () => Promise<unknown>) => {
    if (state.busy) return;
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error: error as Error });
    }
  };
  return { ...state, run };
}
