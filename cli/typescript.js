// Lets this process import TypeScript, ignoring any tsconfig.json in the user's directory.
import { register } from "tsx/esm/api";

register({ tsconfig: false });
