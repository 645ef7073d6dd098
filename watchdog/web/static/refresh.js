// Fetches this page again every two seconds and swaps its body in.
const EVERY = 2000;
const PATIENCE = 4000;
const HOLD = 20000;
let heardAt = new Date();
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

function swap(page) {
  const live = document.getElementById("live");
  const fresh = page.getElementById("live");
  const focused = live.contains(document.activeElement) && document.activeElement.getAttribute("href");
  showLocalTimes(fresh);
  document.title = page.title;
  // Somebody who is copying may hold back the numbers for a while, but never a change of state.
  const copying = !getSelection().isCollapsed && live.contains(getSelection().anchorNode);
  if (copying && Date.now() - swappedAt < HOLD && verdicts(live) === verdicts(fresh)) return;
  if (Date.now() - pressedAt < PATIENCE) return;
  swappedAt = Date.now();
  live.replaceChildren(...fresh.childNodes);
  [...live.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const lost = document.getElementById("lost");
  try {
    const reply = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(PATIENCE) });
    swap(new DOMParser().parseFromString(await reply.text(), "text/html"));
    heardAt = new Date();
    lost.hidden = true;
  } catch {
    lost.textContent = `Lost the watchdog. This is how things stood at ${heardAt.toLocaleTimeString()}.`;
    lost.hidden = false;
  }
  setTimeout(refresh, document.hidden ? 5 * EVERY : EVERY);
}

showLocalTimes(document);
setTimeout(refresh, EVERY);
