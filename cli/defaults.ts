export const defaultPort = 8787;
export const defaultUrl = `http://127.0.0.1:${defaultPort}`;
export const defaultDataDirectory = ".bridgenet";
