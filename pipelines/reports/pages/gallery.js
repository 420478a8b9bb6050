// The filters and the grid. Filtering is one pass over the predictions, and only one page of them is in the DOM.
const PAGE_SIZE = 120, BIN_COUNT = 20, MAX_UNSEARCHED_CLASS_COUNT = 15;
const ALL = -1, UNTAGGED = classes.length;  // Special labels.
const untaggedName = hasBoxes ? "no detections" : "no tag";
const state = {
  label: ALL,
  minScore: -Infinity,
  maxScore: Infinity,
  selected: [],
  page: 0
};

const isInRange = ([, score]) => score >= state.minScore && score <= state.maxScore;
const matchesClass = ([label]) => state.label === ALL || label === state.label;
const getMatchingTags = (image) => image.tags.filter((tag) => isInRange(tag) && matchesClass(tag));
const getVisibleTags = (image) => (hasBoxes ? getMatchingTags(image) : image.tags);

/** Selects the matching images, and computes the counts for the class buttons and the confidence histogram. */
function filterImages() {
  const search = foldName(getById("search").value.trim()), reviewFilter = getById("review-filter").value;
  const counts = new Array(UNTAGGED + 1).fill(0), lastCounted = [], bins = new Array(BIN_COUNT).fill(0), selected = [];
  const includesUntagged = hasBoxes || state.minScore <= 0;
  let totalCount = 0;
  for (const image of images) {
    if (search && !(image.searchText ??= foldName(`${image.file}\n${image.label}`)).includes(search)) continue;
    if (reviewFilter !== "all" && Boolean(image.isReviewed) !== (reviewFilter === "reviewed")) continue;
    let topScore = -Infinity, hasTagInRange = false;
    for (const tag of image.tags) {
      const [label, score] = tag;
      if (matchesClass(tag) && score >= 0) ++bins[Math.min(Math.floor(score * BIN_COUNT), BIN_COUNT - 1)];
      if (!isInRange(tag)) continue;
      if (lastCounted[label] !== image) ++counts[label];
      lastCounted[label] = image;
      hasTagInRange = true;
      if (matchesClass(tag)) topScore = Math.max(topScore, score);
    }
    const isUntagged = includesUntagged && (hasBoxes ? !hasTagInRange : image.tags.length === 0);
    if (isUntagged) ++counts[UNTAGGED];
    if (hasTagInRange || isUntagged) ++totalCount;
    image.topScore = Math.max(topScore, -1);
    if (topScore > -Infinity || (isUntagged && matchesClass([UNTAGGED]))) selected.push(image);
  }
  return {selected, counts, totalCount, bins};
}

const COMPARATORS = {
  uncertainty: (a, b) => b.uncertainty - a.uncertainty,
  descending: (a, b) => b.topScore - a.topScore,
  ascending: (a, b) => (a.topScore < 0) - (b.topScore < 0) || a.topScore - b.topScore,
  files: (a, b) => a.index - b.index,
};

const classButtons = new Map([ALL, ...classes.keys(), UNTAGGED].map((label) => {
  const selectClass = () => {
    state.label = label;
    applyFilters();
  };
  const attributes = {class: label === UNTAGGED ? "other" : "", title: gallery.identifiers[label] ?? ""};
  const name = label === ALL ? "All" : classes[label] ?? untaggedName;
  return [label, createButton(attributes, selectClass, createElement("span", {}, name), createElement("span"))];
}));

function showCounts({counts, totalCount, bins}) {
  for (const [label, button] of classButtons) {
    const count = label === ALL ? totalCount : counts[label];
    populateNode(button, {"aria-pressed": label === state.label, style: `--fraction:${count / (totalCount || 1)}`}, []);
    button.lastChild.textContent = formatInteger(count);
  }
  const maxBinCount = Math.max(...bins, 1);
  const renderBin = (count, bin) => createElement("div", {
    class: isInRange([0, (bin + 0.5) / BIN_COUNT]) ? "selected" : "",
    style: `--fraction:${Math.sqrt(count / maxBinCount)}`,
    title: count,
  });
  getById("histogram").replaceChildren(...bins.map(renderBin));
}

function applyFilters() {
  if (!isSearch) {
    [state.minScore, state.maxScore] =
        [getById("min-score").value / 100, getById("max-score").value / 100].sort((a, b) => a - b);
    getById("range").textContent = `${formatPercent(state.minScore)} to ${formatPercent(state.maxScore)}`;
  }
  const result = filterImages();
  state.selected = result.selected.sort(COMPARATORS[getById("order").value]);
  showCounts(result);
  getById("count").textContent = formatCount(state.selected.length, "image");
  showPage(0);
}

function renderSummary(image) {
  const tags = getVisibleTags(image), counts = new Map();
  for (const [label] of tags) counts.set(label, (counts.get(label) ?? 0) + 1);
  const names = [...counts].map(([label, count]) => classes[label] + (count > 1 ? ` ×${count}` : ""));
  const title = isSearch ? `${image.index + 1}.` : names.join(", ");
  return createElement(
      "div", {class: "prediction"}, title ? createElement("b", {}, title) : createElement("i", {}, untaggedName),
      createElement("span", {}, tags.length > 0 && (isSearch ? tags[0][1].toFixed(3) : formatPercent(image.topScore))));
}

function renderChips(image) {
  const labels = getLabels(image.tags), [suggestion] = image.rejected;
  const renderChip = ([label, score]) =>
      createElement("span", {class: "chip"}, createElement("b", {}, classes[label]),
                    !image.isReviewed && createElement("small", {}, formatPercent(score)),
                    createButton({"aria-label": `Remove ${classes[label]}`, title: "Remove this tag", tabindex: -1},
                                 () => setTags(image, labels.filter((other) => other !== label)), "×"));
  const emptyText = image.isReviewed ? "none of these" :
                                       untaggedName + (suggestion?.[1] >= 0.1 ? `; ${classes[suggestion[0]]}?` : "");
  return createElement("div", {class: "chips"},
                       labels.length > 0 ? image.tags.map(renderChip) : createElement("i", {}, emptyText));
}

function renderCard(image, position) {
  const thumbnail = renderThumbnail(image, getVisibleTags(image));
  thumbnail.querySelector("img")?.setAttribute("loading", "lazy");
  const checkName = image.isReviewed ? `${describeReview(image)}. Click to restore the model's tags` : "Accept (A)";
  const card = createElement(
      "figure", {class: image.isReviewed ? "card reviewed" : "card", tabindex: 0, "data-position": position}, thumbnail,
      isCorrectable &&
          createButton({class: "check", title: checkName, "aria-label": checkName, tabindex: -1},
                       () => setTags(image, image.isReviewed ? null : getLabels(image.tags)), "✓"),
      createElement("figcaption", {}, isCorrectable ? renderChips(image) : renderSummary(image),
                    renderFileName(image.file, image.label)));
  card.onclick = () => viewer.show(state.selected, position);
  return card;
}

const findCard = (position) => document.querySelector(`#cards [data-position="${position}"]`);

function showPage(page) {
  const last = Math.max(Math.ceil(state.selected.length / PAGE_SIZE) - 1, 0);
  state.page = Math.min(Math.max(Math.trunc(page) || 0, 0), last);
  const first = state.page * PAGE_SIZE;
  getById("cards").replaceChildren(
      ...state.selected.slice(first, first + PAGE_SIZE).map((image, index) => renderCard(image, first + index)));
  getById("pagination").hidden = last === 0;
  getById("page").value = state.page + 1;
  getById("last-page").textContent = formatInteger(last + 1);
  getById("previous").disabled = state.page === 0;
  getById("next").disabled = state.page === last;
}

function focusCard(position) {
  if (!state.selected[position]) return;
  if (!findCard(position)) showPage(position / PAGE_SIZE);
  findCard(position).focus();
}

/** The selection and its order stay as they are until a filter changes, so that no card moves during a review. */
function showCorrections(changedImage) {
  const count = corrections.reviewedKeys.size;
  getById("review-count").textContent =
      `${formatInteger(count)} of ${formatCount(corrections.imageCount, "image")} reviewed`;
  getById("undo").disabled = !corrections.canUndo;
  getById("save-corrections").disabled = count === 0;
  if (viewer.isOpen) {
    viewer.refresh();
  } else {
    showCounts(filterImages());
    const position = state.selected.indexOf(changedImage), hadFocus = findCard(position) === document.activeElement;
    changedImage ? findCard(position)?.replaceWith(renderCard(changedImage, position)) : showPage(state.page);
    if (hadFocus) findCard(position).focus();
  }
  if (!corrections.isPersistent)
    showMessage("This browser cannot store more corrections. Save them before you close the page.", true);
}

function setTags(image, labels) {
  corrections.update([[image, labels]]);
  showCorrections(image);
}

function undoCorrection() {
  const image = corrections.undo();
  if (!image) return;
  if (viewer.isOpen) viewer.showImage(image);
  showCorrections();
  if (!viewer.isOpen) focusCard(state.selected.indexOf(image));
}

const viewer = new Viewer({
  getVisibleTags,
  setTags,
  undo: undoCorrection,
  onClose: (image) => {
    if (isCorrectable) showCorrections();
    focusCard(state.selected.indexOf(image));
  },
});

function startReview() {
  const pending = state.selected.filter((image) => !image.isReviewed);
  pending.length > 0 ? viewer.show(pending, 0) : showMessage("Every image that matches the filters is reviewed.");
}

/** Returns whether it handled the key. */
function handleCardKey(key, card) {
  const position = Number(card.dataset.position), image = state.selected[position];
  const columnCount = getComputedStyle(getById("cards")).gridTemplateColumns.split(" ").length;
  const step = {ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columnCount, ArrowDown: columnCount}[key];
  if (step) {
    focusCard(position + step);
  } else if (key === "Enter") {
    card.click();
  } else if (isCorrectable && (key === "a" || key === "n")) {
    setTags(image, key === "a" ? getLabels(image.tags) : []);
    focusCard(position + 1);
  } else {
    return false;
  }
  return true;
}

function handleKey(event) {
  const {target, code, shiftKey} = event, key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (target.matches("input:not([type=range]), select") || event.altKey) return;
  const commands = event.ctrlKey || event.metaKey ?
      {z: !shiftKey && undoCorrection, s: saveCorrections} :
      {u: undoCorrection, s: saveCorrections, r: !viewer.isOpen && startReview};
  if (isCorrectable && commands[key]) {
    event.preventDefault();
    return commands[key]();
  }
  // A held key must not accept images that nobody has seen.
  if (event.ctrlKey || event.metaKey || (event.repeat && !key.startsWith("Arrow"))) return;
  const isHandled = viewer.isOpen ? viewer.handleKey({key, code, shiftKey, target}) :
                                    target.matches("#cards .card") && handleCardKey(key, target);
  if (isHandled) event.preventDefault();
}

/** Outputs give the boxes of a IIIF image on its canvas. */
function toOutputCorners({width, height, region: [x, y, regionWidth, regionHeight] = [0, 0, width, height]}, corners) {
  return corners.map((value, index) =>
                         Math.round(index % 2 ? y + value * regionHeight / height : x + value * regionWidth / width));
}

/** Uses the columns of `predict`'s CSV. A reviewed tag has confidence 1. */
function exportSelection() {
  const header = isSearch ? "file,score" : `file,class,confidence${hasBoxes ? ",left,top,right,bottom" : ""}`;
  const rows = state.selected.flatMap((image) => {
    const file = escapeCell(image.file), tags = getMatchingTags(image);
    if (tags.length === 0) return [file + header.replace(/[^,]/g, "")];
    return tags.map(
        ([
          label, score, ...corners
        ]) => [file, ...(isSearch ? [] : [escapeCell(classes[label])]), score, ...toOutputCorners(image, corners)]
                  .join());
  });
  downloadCsv(`${gallery.title}-chosen.csv`, header, rows);
}

function setUpCorrections() {
  getById("corrections").hidden = false;
  getById("start-review").onclick = startReview;
  getById("undo").onclick = undoCorrection;
  getById("save-corrections").onclick = saveCorrections;
  getById("load-corrections").onclick = () => getById("corrections-file").click();
  getById("corrections-file").onchange = async ({target}) => {
    const [file] = target.files;
    if (!file) return;
    loadCorrections(file.name, await file.text());
    target.value = "";
    showCorrections();
  };
  onstorage = (event) => {
    if (corrections.handleStorageEvent(event)) showCorrections();
  };
  onbeforeunload = (event) => {
    if (!corrections.isPersistent && corrections.canUndo) event.preventDefault();
  };
}

function setUpFilters() {
  populateNode(getById("classes"), {}, [[...classButtons.values()]]);
  getById("class-search").hidden = classes.length <= MAX_UNSEARCHED_CLASS_COUNT;
  getById("class-search").oninput = ({target}) => {
    for (const label of classes.keys())
      classButtons.get(label).hidden = !foldName(classes[label]).includes(foldName(target.value.trim()));
  };
  getById("review-filter").hidden = !isCorrectable;
  if (!isCorrectable) getById("order").options[0].remove();
  if (isSearch) Object.assign(getById("order"), {value: "files", hidden: true});
  if (hasBoxes) getById("min-score").value = Math.floor(100 * gallery.threshold + 1e-4);
  for (const id of ["min-score", "max-score", "search", "review-filter", "order"]) getById(id).oninput = applyFilters;
  const goToPage = (page) => {
    showPage(page);
    scrollTo(0, 0);
  };
  getById("previous").onclick = () => goToPage(state.page - 1);
  getById("next").onclick = () => goToPage(state.page + 1);
  getById("page").onchange = () => goToPage(getById("page").value - 1);
}

function showGallery() {
  document.body.classList.add(gallery.kind);
  const searchTitle = gallery.queryImage ? `Similar to ${shortenName(gallery.query, 1)}` : `“${gallery.query}”`;
  setTitle(isSearch ? searchTitle : gallery.title, [
    formatCount(images.length, isSearch ? "result" : "image"), `${isSearch ? "index" : "model"}: ${gallery.source}`,
    isCorrectable && gallery.threshold > 0 && `tags from ${formatPercent(gallery.threshold)} confidence`
  ]);
  if (gallery.queryImage)
    getById("heading").before(createElement("img", {id: "query-image", src: gallery.queryImage, alt: gallery.query}));
  if (skipped.length > 0) {
    getById("skipped").append(createElement(
        "details", {}, createElement("summary", {}, `${formatCount(skipped.length, "file")} could not be read`),
        createElement("ul", {}, skipped.slice(0, 1000).map((error) => createElement("li", {}, error)))));
  }
  getById("save").onclick = exportSelection;
  document.onkeydown = handleKey;
  setUpFilters();
  applyFilters();
  if (!isCorrectable) return;
  setUpCorrections();
  showCorrections();
}

showGallery();
