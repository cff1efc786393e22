#!/usr/bin/env node
import "./typescript.js";

// npm runs this package's scripts from its root, and notes where the user really is.
const { INIT_CWD, npm_package_name, npm_lifecycle_event } = process.env;
if (INIT_CWD && npm_package_name === "bridgenet" && ["start", "bridgenet"].includes(npm_lifecycle_event)) {
  process.chdir(INIT_CWD);
}

await import("./main.ts");
