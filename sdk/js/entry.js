// The module that is built: the `provider` export, for the tools in the package's `tools.js`.

import tools from "../../tools.js";
import { providerOf } from "./provider.js";

export const provider = providerOf(tools);
