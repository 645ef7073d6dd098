// What is typed in a note outlives a reload, and its form being replaced, until the watchdog has taken it.
const SENT = "sent draft";

function restoreDrafts(root) {
  for (const field of root.querySelectorAll("[data-draft]")) field.value ||= sessionStorage.getItem(field.dataset.draft) ?? "";
}

addEventListener("input", ({ target }) => target.dataset.draft && sessionStorage.setItem(target.dataset.draft, target.value));
addEventListener("submit", ({ target }) => sessionStorage.setItem(SENT, target.querySelector("[data-draft]")?.dataset.draft ?? ""));

if (!("refused" in document.body.dataset)) sessionStorage.removeItem(sessionStorage.getItem(SENT));
sessionStorage.removeItem(SENT);
restoreDrafts(document);
