import { done, type Handlers } from "../../core/protocol/messages.ts";
import { Register } from "../kit/register.ts";

/** Holds one stream's directory. */
export class DirectoryRegister extends Register implements Handlers<"directory"> {
  async erase() {
    await this.port.erase();
    return done;
  }
}
