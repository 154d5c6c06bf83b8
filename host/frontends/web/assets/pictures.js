// The images attached to the draft, whether picked, dropped or pasted.

import { post } from "./api.js";
import { button, complain, fill, image, make, part } from "./dom.js";
import { keep } from "./storage.js";

/** Uploads are truncated here, above the image size limit, so a huge file is rejected early. */
const SENT_BYTES = 26 << 20;

const picker = part("files", HTMLInputElement);

/** @type {Picture[]} */
let pictures = [];
/** @type {Promise<unknown>} */
let uploads = Promise.resolve();

let refusals = 0;

/** Waits for pending uploads, and returns the images. Throws if one of those uploads fails. */
export async function attached() {
  const before = refusals;
  await uploads;
  if (refusals > before)
    throw new Error(`${part("problem", HTMLElement).textContent}\nNothing was sent.`);
  return pictures;
}

export function hasPictures() {
  return pictures.length > 0;
}

/** @param {(now: Picture[]) => Picture[]} change */
export function changePictures(change) {
  pictures = change(pictures);
  const thumbnail = (/** @type {Picture} */ picture) => {
    const remove = button(
      "",
      () => changePictures((all) => all.filter((it) => it !== picture)),
      "×",
    );
    return make(
      "li",
      "",
      image(picture),
      Object.assign(remove, { ariaLabel: "Remove this picture" }),
    );
  };
  fill(part("pictures", HTMLElement), pictures.map(thumbnail));
  keep("pictures", JSON.stringify(pictures));
}

/** @param {Iterable<File>} files */
function add(files) {
  complain("");
  for (const file of files) {
    const upload = async () => {
      const bytes = await file
        .slice(0, SENT_BYTES)
        .arrayBuffer()
        .catch(() => {
          throw new Error(`${file.name} cannot be read. Give a picture's file, and not a folder.`);
        });
      const picture = await post(
        `picture?${new URLSearchParams({ name: file.name })}`,
        new Blob([bytes]),
      );
      changePictures((all) => [...all, picture]);
    };
    uploads = uploads.then(upload).catch((problem) => {
      refusals += 1;
      complain(problem);
    });
  }
}

changePictures(() => JSON.parse(sessionStorage.getItem("pictures") ?? "[]"));
part("attach", HTMLButtonElement).addEventListener("click", () => picker.click());
picker.addEventListener("change", () => {
  add(picker.files ?? []);
  picker.value = "";
});
document.addEventListener("paste", (event) => {
  const data = event.clipboardData;
  // Copied spreadsheet cells also come as an image, but the user wants their text.
  const isText = data?.types.includes("text/html") && data.getData("text/plain");
  if (!data?.files.length || isText) return;
  event.preventDefault();
  add(data.files);
});
for (const name of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", name === "dragover");
    if (name === "drop") add(event.dataTransfer.files);
  });
}
