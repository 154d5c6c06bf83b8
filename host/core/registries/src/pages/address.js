// A page cannot know where it will be served, so this puts the registry's address into its commands.
for (const slot of document.querySelectorAll("[data-registry]")) {
  const root = new URL(slot.getAttribute("data-registry") ?? ".", location.href);
  const address =
    root.protocol === "file:" ? decodeURIComponent(root.pathname) : root.origin + root.pathname;
  const word = address.replace(/\/$/, "");
  slot.textContent = /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
