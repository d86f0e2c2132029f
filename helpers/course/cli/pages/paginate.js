// Splits each slide that is too long for a screen of 1280x720. The result is the same in a window of any size.
const SPLIT_BELOW = 0.85; // a slide that fits when it is scaled to this is left whole
const STAGE = "display:block;width:1280px;height:679px;padding:19px 64px;overflow:hidden";
const ROOM = 679 - 2 * 19;
const HEADINGS = "header, h1, h2, h3, h4, summary, thead";
const WHOLE = "svg, img, tr, p"; // never cut

const box = (node) => node.getBoundingClientRect();

// Returns what `measure` gives with the slide's questions open, so that opening one never overflows.
function withAnswersShown(slide, measure) {
  const closed = slide.querySelectorAll(":scope > div > details:not([open])");
  closed.forEach((question) => (question.open = true));
  const result = measure();
  closed.forEach((question) => (question.open = false));
  return result;
}

// Returns [node, offset] for the start of the last line of preformatted text that begins between `top` and `bottom`.
function lineBreakIn(element, top, bottom) {
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const range = new Range();
  let found = null;
  while (texts.nextNode()) {
    for (const newline of texts.currentNode.data.matchAll(/\n/g)) {
      range.setStart(texts.currentNode, newline.index);
      range.setEnd(texts.currentNode, newline.index + 1);
      const end = range.getClientRects()[0]?.bottom;
      if (end > bottom - 16) return found; // leaves room for the padding below
      if (end > top) found = [texts.currentNode, newline.index + 1];
    }
  }
  return found;
}

// Returns [node, offset] for the best place to cut `element`, which runs past `bottom`, or null if there is none.
function breakIn(element, top, bottom) {
  if (element.matches(WHOLE)) return null;
  if (getComputedStyle(element).whiteSpace.startsWith("pre")) return lineBreakIn(element, top, bottom);
  const before = (child) => [element, [...element.childNodes].indexOf(child)];
  const children = [...element.children].filter((child) => child.checkVisibility() && box(child).height);
  const index = children.findIndex((child) => box(child).bottom > bottom - 8);
  if (index < 0) return null;
  const [crossing, next] = children.slice(index);

  const output = crossing.matches(".comment") && children[index - 1]?.querySelector(":scope > .output");
  if (output && box(output).top > top && box(crossing).bottom - box(output).top < ROOM - 60) {
    return [output.parentNode, [...output.parentNode.childNodes].indexOf(output)]; // a comment takes its output along
  }

  let first = index; // a heading stays with what follows it
  while (children[first - 1]?.matches(HEADINGS)) first--;
  const movable = first > 0 && box(children[first]).top > top;
  const fitsAlone = box(crossing).height < ROOM - 30;
  if (movable && (fitsAlone || box(crossing).top > bottom - ROOM / 4)) return before(children[first]);
  const inside = breakIn(crossing, top, bottom);
  if (inside || movable) return inside ?? before(children[first]);
  return next && box(crossing).top <= top ? before(next) : null; // it stays whole, and is scaled down
}

// Moves all that follows a point to a new slide, and returns that slide.
function cut(slide, [node, offset]) {
  const content = slide.firstElementChild;
  const around = node.closest ? node : node.parentElement;
  const range = new Range();
  range.setStart(node, offset);
  range.setEnd(content, content.childNodes.length);
  const rest = document.createElement("div");
  rest.append(range.extractContents());

  const head = around.closest("table")?.tHead;
  if (head) rest.querySelector("table").prepend(head.cloneNode(true));
  const list = around.closest("ol");
  if (list) rest.querySelector("ol").start = list.start + list.children.length;
  const header = document.createElement("header");
  header.textContent = `${slide.dataset.heading} (continued)`;
  rest.prepend(header);

  const next = slide.cloneNode(false);
  next.append(rest);
  slide.after(next);
  return next;
}

function paginate() {
  for (let slide of document.querySelectorAll("body > section")) {
    while (slide) {
      const content = slide.firstElementChild;
      slide.style.cssText = STAGE;
      content.style.zoom = SPLIT_BELOW;
      const point = withAnswersShown(slide, () => {
        const bottom = box(slide).top + 19 + ROOM;
        const start = content.querySelector(`:scope > :not(${HEADINGS})`);
        const last = content.lastElementChild;
        return start && box(last).bottom > bottom ? breakIn(content, box(start).top + 1, bottom) : null;
      });
      slide.style.cssText = "";
      slide = point && cut(slide, point);
    }
  }
}
