// Lets this process import TypeScript. A tsconfig.json in the user's directory has no say in how.
import { register } from "tsx/esm/api";

register({ tsconfig: false });
