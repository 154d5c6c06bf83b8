// The button that switches between light and dark. Until it is used, the system decides.

import { part } from "./dom.js";

const root = document.documentElement;

root.style.colorScheme = localStorage.getItem("theme") ?? "";
part("theme", HTMLButtonElement).addEventListener("click", () => {
  const [usual, other] = matchMedia("(prefers-color-scheme: dark)").matches
    ? ["dark", "light"]
    : ["light", "dark"];
  root.style.colorScheme = [usual, ""].includes(root.style.colorScheme) ? other : "";
  localStorage.setItem("theme", root.style.colorScheme);
});
