// The [build] command of wrangler.toml. Its argument is the directory to fill.
import "../cli/typescript.js";

const { buildDashboard } = await import("../cli/dashboard.ts");
await buildDashboard(process.argv[2]);
