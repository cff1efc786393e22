import { cloudflareCaller } from "../../../runtime/cloudflare/network.ts";
import { objectFor } from "../../../runtime/cloudflare/role-object.ts";
import { Probe } from "./probe.ts";

export class ProbeObject extends objectFor(Probe) {}

export default {
  async fetch(request, namespaces) {
    const { name, method, argument } = await request.json();
    return Response.json(await cloudflareCaller(namespaces).call("cell", name, method, argument));
  },
};
