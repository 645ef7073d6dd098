// Fetches this page again every two seconds and swaps its body in.
const EVERY = 2000;
const PATIENCE = 4000;
const HOLD = 20000;
let heardAt = new Date();
let title = document.title;
let swappedAt = 0;
let pressedAt = 0;
const unfolded = new Map();

addEventListener("click", ({ target }) => {
  const fold = target.closest("summary")?.parentElement;
  if (fold) unfolded.set(fold.id, !fold.open);
});

// A click is lost if its link is replaced between the press and the release.
addEventListener("pointerdown", () => (pressedAt = Date.now()));
for (const end of ["click", "pointercancel"]) addEventListener(end, () => (pressedAt = 0));

// Times are shown and typed in UTC. The reader's own time is the tooltip.
function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) time.title = new Date(time.dateTime).toLocaleString([], { timeZoneName: "short" });
}

// What tells a control from the others once the page is replaced. Several links may lead to one place.
function twins(root, control) {
  const key = (each) => each.getAttribute("href") ?? each.dataset.draft ?? each.dataset.chart ?? each.closest("details")?.id;
  return [...root.querySelectorAll(control.tagName)].filter((each) => key(each) && key(each) === key(control));
}

function verdicts(root) {
  return [...root.querySelectorAll("h1, .badge, .banner")].map((part) => part.textContent).join();
}

// A form that is still offered stays where it is, with its focus and whatever is being typed in it.
function replace(live, fresh) {
  const offered = new Set([...fresh.children].map((part) => part.dataset.keep));
  for (const part of [...live.childNodes]) if (!part.dataset?.keep || !offered.has(part.dataset.keep)) part.remove();
  const kept = [...live.children];
  for (const part of [...fresh.children]) {
    if (part.dataset.keep && kept[0]?.dataset.keep === part.dataset.keep) kept.shift();
    else live.insertBefore(part, kept[0] ?? null);
  }
  for (const moved of kept) moved.remove();
}

function swap(page) {
  const live = document.getElementById("live");
  const fresh = page.getElementById("live");
  const focused = document.activeElement;
  const place = live.contains(focused) ? twins(live, focused).indexOf(focused) : -1;
  showLocalTimes(fresh);
  document.title = title = page.title;
  // Somebody who is copying may hold back the numbers for a while, but never a change of state.
  const copying = !getSelection().isCollapsed && live.contains(getSelection().anchorNode);
  if (copying && Date.now() - swappedAt < HOLD && verdicts(live) === verdicts(fresh)) return;
  if (Date.now() - pressedAt < PATIENCE) return;
  swappedAt = Date.now();
  for (const fold of fresh.querySelectorAll("details[id]")) fold.open = unfolded.get(fold.id) ?? fold.open;
  replace(live, fresh);
  restoreDrafts(live);
  if (place >= 0 && !focused.isConnected) {
    const again = twins(live, focused);
    const twin = again[place] ?? again[0];
    twin?.focus({ preventScroll: true });
    twin?.setSelectionRange?.(focused.selectionStart, focused.selectionEnd);
  }
  showReadout();
}

function signIn() {
  location.assign(`${document.querySelector(".brand").href}sign-in?back=${encodeURIComponent(document.body.dataset.here)}`);
}

async function refresh() {
  const lost = document.getElementById("lost");
  try {
    const reply = await fetch(location.origin + location.pathname + location.search, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(PATIENCE) });
    if (reply.status === 401) return signIn();
    swap(new DOMParser().parseFromString(await reply.text(), "text/html"));
    heardAt = new Date();
    lost.hidden = true;
  } catch {
    lost.textContent = `Lost the watchdog. This is how things stood at ${heardAt.toISOString().slice(11, 19)} UTC.`;
    lost.hidden = false;
    document.title = `(stale) ${title}`;
  }
  setTimeout(refresh, document.hidden ? 5 * EVERY : EVERY);
}

showLocalTimes(document);
if (!("still" in document.body.dataset)) setTimeout(refresh, EVERY);
