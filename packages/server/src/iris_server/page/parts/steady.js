// A card that has just appeared or moved takes no click, since that was aimed at what was there before.

const SETTLING_MS = 800;
const cards = new Map();
const layout = new ResizeObserver(() => cards.forEach((_, card) => look(card)));

export function steady(card) {
  cards.set(card, { top: null, timer: null });
  unsettle(card);
  layout.observe(card);
  card.addEventListener(
    "click",
    (event) => {
      look(card);
      // A key goes to the button that has the focus, wherever that is.
      if (!event.detail || !cards.get(card)?.timer || !event.target.closest("button")) return;
      event.preventDefault();
      event.stopPropagation();
    },
    { capture: true },
  );
  return card;
}

/** Whatever moves a card changes the size of one of these. */
export function watchLayout(elements, signal) {
  for (const element of elements) layout.observe(element);
  signal.addEventListener("abort", () => elements.forEach((element) => layout.unobserve(element)));
}

/** For when the page scrolls by itself. */
export function unsettleAll() {
  cards.forEach((_, card) => unsettle(card));
}

function look(card) {
  const state = cards.get(card);
  if (!state) return;
  if (!card.isConnected) {
    if (state.top !== null) forget(card);
    return;
  }
  const top = Math.round(card.getBoundingClientRect().top + card.closest(".scroller").scrollTop);
  if (state.top === null || Math.abs(top - state.top) > 1) unsettle(card);
  state.top = top;
}

function forget(card) {
  cards.delete(card);
  layout.unobserve(card);
}

function unsettle(card) {
  const state = cards.get(card);
  const mark = (value) => card.querySelectorAll("button").forEach((button) => (button.ariaDisabled = value));
  mark("true");
  clearTimeout(state.timer);
  state.timer = setTimeout(() => {
    state.timer = null;
    mark(null);
    // A run's past has cards that are never shown.
    if (!card.parentNode) forget(card);
  }, SETTLING_MS);
}
