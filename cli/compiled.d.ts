export function run(entry: "main.ts" | "serve/host.ts"): Promise<void>;
export function remembered(name: string, make: () => Promise<string>): Promise<string>;
