// Building the page. Text only ever enters as text nodes, so a file's name cannot become markup.

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [type]
 * @returns {T}
 */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof (type ?? HTMLElement))) throw new Error(`The page has no #${id}`);
  return /** @type {T} */ (found);
}

/** @param {string} id */
export const input = (id) => byId(id, HTMLInputElement);

/** @param {string} id */
export const button = (id) => byId(id, HTMLButtonElement);

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {string} selector @returns {HTMLElement[]} */
export const all = (selector) =>
  [...document.querySelectorAll(selector)].filter((each) => each instanceof HTMLElement);

/** @param {string} id @param {string} text */
export function write(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** @param {string} id @param {unknown} visible */
export function show(id, visible) {
  byId(id).hidden = !visible;
}

/** The value of the checked radio button in a group. @param {string} id */
export function chosen(id) {
  return /** @type {HTMLInputElement} */ (byId(id).querySelector(":checked")).value;
}

/** @param {string} id @param {number | null} share */
export function progress(id, share) {
  const bar = byId(id, HTMLProgressElement);
  if (share) bar.value = share;
  else bar.removeAttribute("value");
}

/** @param {number} count @param {string} one @param {string} [many] */
export function counted(count, one, many = `${one}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
}

/** Only the whole is 100%. @param {number} share */
export const percent = (share) => `${Math.min(Math.round(100 * share), share < 1 ? 99 : 100)}%`;

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

/** @param {unknown} one @param {unknown} other */
export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** @param {(axis: Axis) => number} value @returns {Triple} */
export const triple = (value) => [value(0), value(1), value(2)];

/** Calls `load` once, when `target` first scrolls into sight. @param {Element} target @param {() => void} load */
export function whenSeen(target, load) {
  const observer = new IntersectionObserver((sightings) => {
    if (!sightings.some((each) => each.isIntersecting)) return;
    observer.disconnect();
    load();
  });
  observer.observe(target);
}
