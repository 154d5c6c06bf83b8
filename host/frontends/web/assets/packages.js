// The dialog that lists the packages in use, and the capabilities granted to each.

import { get } from "./api.js";
import { fill, make, messageOf, part } from "./dom.js";

const UNPINNED =
  "This project has no pins, so it uses what is installed. To pin one, run: harness pin NAME";
const PINNED = "This project uses exactly its pins, as harness.lock has them.";

const list = part("package-list", HTMLElement);

/** @param {Package} it */
function card(it) {
  const rows = [
    ["May", ...(it.capabilities.length ? it.capabilities : ["nothing but compute"])],
    ["Tools", it.tools.join(", ")],
    ["Source", it.source],
    ["sha256", it.sha256],
  ];
  const pairs = rows.flatMap(([name = "", ...lines]) => [
    make("dt", "", name),
    make("dd", "", lines.join("\n")),
  ]);
  return make(
    "section",
    "package",
    make(
      "h3",
      "",
      it.name,
      make("small", "", it.version),
      make("small", "badge", it.pinned ? "pinned" : "not pinned"),
    ),
    make("p", "", it.description),
    make("dl", "", ...pairs),
  );
}

/** @param {Package[]} packages */
function show(packages) {
  fill(list, [
    make("p", "note", packages.some((it) => it.pinned) ? PINNED : UNPINNED),
    ...packages.map(card),
  ]);
}

part("show-packages", HTMLButtonElement).addEventListener("click", () => {
  part("packages", HTMLDialogElement).showModal();
  get("packages").then(show, (problem) => fill(list, [make("p", "verbatim", messageOf(problem))]));
});
