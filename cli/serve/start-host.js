import { run } from "../compiled.js";

await run("serve/host.ts");
