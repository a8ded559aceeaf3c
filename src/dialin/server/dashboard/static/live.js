// Keeps the page equal to what the server would send now, and says so when it cannot.

const STALE_AFTER = 6000;
const GIVE_UP_AFTER = 30000;
const TIME_FORMAT = { hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short" };
const main = document.querySelector("main");
const live = { updated: Date.now(), fault: "", tag: "", started: 0, shown: 0, uid: main.dataset.uid };
let library;

// location.href may hold a password, and such an address cannot be fetched.
const address = (relative) => new URL(relative, location.origin + location.pathname);

async function refresh() {
  const turn = ++live.started;
  try {
    const response = await fetch(address(location.search), {
      headers: live.tag ? { "If-None-Match": live.tag } : {},
      signal: AbortSignal.timeout(GIVE_UP_AFTER),
    });
    const text = await response.text();
    if (turn < live.shown) return;
    if (response.status !== 304) {
      const fresh = new DOMParser().parseFromString(text, "text/html").querySelector("main[data-uid]");
      if (!fresh || response.status >= 500) throw new Error(`the server answered ${response.status}`);
      live.tag = response.headers.get("ETag");
      show(fresh);
    }
    Object.assign(live, { shown: turn, updated: Date.now(), fault: "" });
  } catch (error) {
    if (turn > live.shown) live.fault = error.name === "Error" ? error.message : "no answer from the server";
  }
  showStatus();
}

function show(fresh) {
  const uid = fresh.dataset.uid;
  if (uid !== main.dataset.uid) {
    // Nothing typed for one study may reach another.
    for (const plot of main.querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
    main.replaceChildren();
    const notice = document.getElementById("notice");
    notice.textContent = `The study that you had open was deleted${uid ? ". This is a new one of the same name" : ""}.`;
    notice.hidden = !live.uid || live.uid === uid;
    live.uid ||= uid;
  }
  patch(main, fresh);
  drawChanged();
}

// Changes only what differs, so that focus, typing, scroll and zoom stay as they are.
function patch(shown, fresh) {
  if (shown instanceof Text) {
    if (shown.data !== fresh.data) shown.data = fresh.data;
    return;
  }
  if (shown.matches(".plot") || shown.isEqualNode(fresh)) return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-busy" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const spare = Map.groupBy(shown.children, identity);
  const olds = new Map([...fresh.children].map((one) => [one, spare.get(identity(one))?.shift()]));
  const kept = new Set([...spare.values()].flat().filter((child) => isInUse(child) || child.remove()));
  let next = shown.firstChild;
  // Text gives way to elements, since an element that is moved loses the focus.
  const passText = () => {
    while (next instanceof Text || kept.has(next)) {
      const passed = next;
      next = next.nextSibling;
      if (!kept.has(passed)) passed.remove();
    }
  };
  for (const node of [...fresh.childNodes]) {
    const old = node instanceof Text && next instanceof Text ? next : olds.get(node);
    if (old instanceof Element) passText();
    if (old && old === next) next = next.nextSibling;
    else shown.insertBefore(old ?? node, next);
    if (old) patch(old, node);
  }
  passText();
}

const identity = (element) => element.id || `${element.tagName} ${element.dataset.key}`;

// An outcome being typed stays, even if its ticket has left the page. So does a form's error.
function isInUse(element) {
  const typed = element.matches(".bench") && element.querySelector("input:focus")?.value;
  return typed || element.matches(".error");
}

async function drawChanged() {
  if (!main.querySelector("figure")) return;
  library ??= new Promise((onload, onerror) => {
    const script = document.createElement("script");
    Object.assign(script, { src: "static/plotly.js", onload, onerror });
    // Starting the library holds the page for a second, so the answer is painted first.
    requestAnimationFrame(() => setTimeout(() => document.head.append(script)));
  });
  await library.catch(() => (library = null));
  if (library) await drawCharts();
}

function showStatus() {
  const age = Date.now() - live.updated;
  const fault = live.fault || (age > STALE_AFTER ? "no answer from the server" : "");
  const time = new Date(live.updated).toLocaleTimeString("en-GB", TIME_FORMAT);
  const ago = age < 120000 ? `${Math.round(age / 1000)} s` : `${Math.round(age / 60000)} min`;
  const status = document.getElementById("status");
  const word = fault ? "Not live" : "Live";
  if (status.textContent !== word) status.textContent = word;
  document.getElementById("updated").textContent = fault
    ? `· ${fault} · last updated ${time}, ${ago} ago`
    : `· updated ${time}`;
  document.body.classList.toggle("stale", Boolean(fault));
}

async function poll() {
  const start = performance.now();
  if (!document.hidden) await refresh();
  // Pages compete with asks and tells, so a slow one is fetched less often.
  setTimeout(poll, Math.min(3000, Math.max(1000, 5 * (performance.now() - start))));
}

// Shows other tickets of the same study, without loading the page anew.
async function go(target) {
  if (target) history.pushState(null, "", target);
  live.tag = "";
  live.shown = live.started + 1;
  await refresh();
  const place = document.getElementById(location.hash.slice(1));
  place?.scrollIntoView({ block: place.id === "ticket" ? "nearest" : "start" });
  if (place?.id === "ticket") place.querySelector("input:required")?.focus();
}

main.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="?"]');
  if (!link || !main.dataset.uid || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.search + link.hash);
});
addEventListener("popstate", () => go());
document.addEventListener("visibilitychange", () => document.hidden || refresh());
setInterval(showStatus, 1000);
showStatus();
drawChanged();
setTimeout(poll, 1000);
