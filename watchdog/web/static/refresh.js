// Fetches this page again every two seconds and swaps its body in.
const EVERY = 2000;
const PATIENCE = 4000;
const HOLD = 20000;
let heardAt = new Date();
let title = document.title;
let swappedAt = 0;
let pressedAt = 0;

// A click is lost if its link is replaced between the press and the release.
addEventListener("pointerdown", () => (pressedAt = Date.now()));
for (const end of ["click", "pointercancel"]) addEventListener(end, () => (pressedAt = 0));

function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.title = time.textContent;
    const style = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short" };
    time.textContent = new Date(time.dateTime).toLocaleString([], style);
  }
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
  const focused = live.contains(document.activeElement) && document.activeElement.getAttribute("href");
  showLocalTimes(fresh);
  document.title = title = page.title;
  // Somebody who is copying may hold back the numbers for a while, but never a change of state.
  const copying = !getSelection().isCollapsed && live.contains(getSelection().anchorNode);
  if (copying && Date.now() - swappedAt < HOLD && verdicts(live) === verdicts(fresh)) return;
  if (Date.now() - pressedAt < PATIENCE) return;
  swappedAt = Date.now();
  replace(live, fresh);
  [...live.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const lost = document.getElementById("lost");
  try {
    const reply = await fetch(location.origin + location.pathname + location.search, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(PATIENCE) });
    if (reply.status === 401) return location.assign(`${document.querySelector(".brand").href}sign-in?back=${encodeURIComponent(document.body.dataset.here)}`);
    swap(new DOMParser().parseFromString(await reply.text(), "text/html"));
    heardAt = new Date();
    lost.hidden = true;
  } catch {
    lost.textContent = `Lost the watchdog. This is how things stood at ${heardAt.toLocaleTimeString()}.`;
    lost.hidden = false;
    document.title = `(stale) ${title}`;
  }
  setTimeout(refresh, document.hidden ? 5 * EVERY : EVERY);
}

showLocalTimes(document);
if (!("still" in document.body.dataset)) setTimeout(refresh, EVERY);
