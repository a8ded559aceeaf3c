// Sends each form to the API as JSON, so that the API's token and origin rules are the only ones.

const VISIT = crypto.getRandomValues(new Uint32Array(3)).join("-");
// Pages print "100,500", so they read it too. Anything else is left for the server to judge.
const NUMBER = /^[-+]?(([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
const asNumber = (text) => (NUMBER.test(text) ? Number(text.replaceAll(",", "")) : text);
const parts = (text, between) => text.split(between).map((part) => part.trim()).filter(Boolean);
const READERS = {
  text: (text) => text,
  number: asNumber,
  json: JSON.parse,
  list: (text) => [text],
  lines(text) {
    // Numbers only if all are, and only as they would be printed: "1.10" may be a version.
    const lines = parts(text, "\n");
    return lines.every((line) => String(asNumber(line)) === line && asNumber(line) !== line)
      ? lines.map(Number)
      : lines;
  },
  pairs(text) {
    const pairs = parts(text, ",").map((pair) => parts(pair, "="));
    if (pairs.some((pair) => pair.length !== 2)) throw new Error("write each as NAME=VALUE");
    return Object.fromEntries(pairs);
  },
};

function bodyOf(form) {
  const body = {};
  for (const field of form.querySelectorAll("[data-read]")) {
    const text = field.value.trim();
    if (!text || (field.type === "checkbox" && !field.checked)) continue;
    const [, name, inner] = field.name.match(/^([^.]+)\.?(.*)$/s);
    let value;
    try {
      value = READERS[field.dataset.read](text);
    } catch (error) {
      throw new Error(`${field.labels[0].firstChild.textContent}: ${error.message}`);
    }
    if (inner) value = { [inner]: value };
    body[name] = name in body ? { ...body[name], ...value } : value;
  }
  return body;
}

async function call(method, path, body) {
  const url = address(`${main.dataset.api}${path}`);
  if (main.dataset.uid) url.searchParams.set("uid", main.dataset.uid);
  const response = await fetch(url, {
    method,
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(GIVE_UP_AFTER),
  }).catch(() => {
    throw new Error("The server did not answer, so this may not be saved. It is safe to try again.");
  });
  if (response.ok) return;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The server answered ${response.status}.`);
}

async function send(form) {
  const body = bodyOf(form);
  if ("create" in form.dataset) {
    const { name, ...study } = body;
    await call("PUT", `/${encodeURIComponent(name)}`, { settings: {}, ...study });
    return location.assign(`?${new URLSearchParams({ study: name })}`);
  }
  if ("delete" in form.dataset) {
    await call("DELETE", "");
    return location.assign("./");
  }
  const route = form.dataset.post;
  // Asking again, before the page has shown any change, cannot issue a second ticket.
  if (route === "ask") body.key = `${VISIT}-${form.dataset.version}`;
  await call("POST", `/${route}`, body);
  form.reset();
  const onBench = form.closest(".bench");
  await refresh();
  // Enter alone carries a person from ask to outcome and on to the next ask.
  if (route === "ask") main.querySelector(".bench:last-child input:required")?.focus();
  else if (onBench) main.querySelector(".bench input:required, #ask button")?.focus();
}

main.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if ("filter" in form.dataset) {
    const fields = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    return go(`?${fields}#${fields.has("ticket") ? "ticket" : "filter"}`);
  }
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.querySelector(".error")?.remove();
  form.ariaBusy = "true";
  try {
    await send(form);
  } catch (error) {
    const line = { className: "error", role: "alert", textContent: error.message };
    form.append(Object.assign(document.createElement("output"), line));
    form.lastChild.scrollIntoView({ block: "nearest" });
  }
  form.ariaBusy = null;
});
