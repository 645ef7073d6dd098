// Sends each change once, and keeps what was typed until the watchdog has taken it.
let sending = false;

function restoreDrafts(root) {
  for (const field of root.querySelectorAll("[data-draft]")) {
    // On a slow network, text may have been typed before this script arrived.
    if (field.value) sessionStorage.setItem(field.dataset.draft, field.value);
    else field.value = sessionStorage.getItem(field.dataset.draft) ?? "";
  }
}

function complain(words) {
  const banner = document.getElementById("refused");
  banner.textContent = words;
  banner.hidden = false;
}

async function send(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  const reply = await fetch(form.action, { method: "POST", body, signal: AbortSignal.timeout(15000) });
  if (reply.status === 403) return signIn();
  if (!reply.redirected) {
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    return complain(page.querySelector("main h1").textContent);
  }
  for (const field of form.querySelectorAll("[data-draft]")) sessionStorage.removeItem(field.dataset.draft);
  form.reset();
  location.assign(reply.url);
  await new Promise((done) => setTimeout(done, 15000)); // no second click is taken while the next page loads
}

addEventListener("input", ({ target }) => target.dataset.draft && sessionStorage.setItem(target.dataset.draft, target.value));

addEventListener("submit", async (event) => {
  if (!event.target.closest("main") || !event.target.elements.proof) return;
  event.preventDefault();
  if (sending) return;
  sending = true;
  try {
    await send(event.target, event.submitter);
  } catch {
    complain("The watchdog did not answer, so the change may not have been made. Your text is kept; send it again.");
  }
  sending = false;
});

restoreDrafts(document);
