// The enlarged image, and the panel in which its tags are corrected.
const MAX_MATCH_COUNT = 8, MAX_LISTED_CLASS_COUNT = 9;

const renderKey = (text) => createElement("kbd", {}, text);

class Viewer {
  #dialog = getById("viewer");
  #images = [];
  #position = 0;
  #options = [];  // Labels, in the order of their number keys, which stays fixed while an image is shown.
  #actions;

  /** `actions` is {getVisibleTags(image), setTags(image, labels), undo(), onClose(image)}. */
  constructor(actions) {
    this.#actions = actions;
    this.#dialog.onclose = () => actions.onClose(this.image);
    this.#dialog.onmousedown = ({target}) => void (target === this.#dialog && this.#dialog.close());
  }

  get isOpen() {
    return this.#dialog.open;
  }
  get image() {
    return this.#images[this.#position];
  }

  /** Shows `list[position]`. Shows the thumbnail at once, and the original if the browser can load it. */
  show(list, position) {
    if (!list[position]) return;
    [this.#images, this.#position] = [list, position];
    const image = this.image, container = renderThumbnail(image, this.#actions.getVisibleTags(image));
    const original = new Image();
    original.onload = () => {
      // Browsers do not apply the EXIF orientation of every format.
      const isOriented = original.naturalWidth === image.width && original.naturalHeight === image.height;
      if (isOriented) container.querySelector("img")?.setAttribute("src", original.src);
    };
    original.src = getOriginalUrl(image);
    // A short class list is shown whole and in one order, so that each class keeps its key.
    const isListedWhole = classes.length <= MAX_LISTED_CLASS_COUNT;
    this.#options = isListedWhole ? [...classes.keys()] : getLabels([...image.accepted, ...image.rejected]);
    this.#dialog.replaceChildren(container, createElement("div", {id: "panel"}));
    if (!this.isOpen) this.#dialog.showModal();
    this.refresh();
  }

  /** Goes to an image after an undo, even if the list lacks it. */
  showImage(image) {
    const list = this.#images.includes(image) ? this.#images : this.#images.toSpliced(this.#position, 0, image);
    this.show(list, list.indexOf(image));
  }

  refresh() {
    const image = this.image, href = image.copy ? isHttpUrl(image.file) && image.file : getOriginalUrl(image);
    const createMoveButton = (step, name, symbol) =>
        Object.assign(createButton({"aria-label": name, title: name}, () => this.#move(step), symbol),
                      {disabled: !this.#images[this.#position + step]});
    getById("panel").replaceChildren();
    populateNode(getById("panel"), {}, [
      createElement(
          "nav", {}, createMoveButton(-1, "Previous", "←"), createMoveButton(1, "Next", "→"),
          createElement("span", {}, `${formatInteger(this.#position + 1)} of ${formatInteger(this.#images.length)}`),
          createButton({}, () => this.#dialog.close(), "Close")),
      createElement("h2", {title: image.label}, image.label || shortenName(image.file, 1)),
      createElement("a", href ? {href, target: "_blank", rel: "noreferrer"} : {}, image.file),
      isCorrectable ? this.#renderEditor() : this.#renderPredictions(),
      createElement("p", {id: "viewer-message", role: "status"}),
    ]);
    this.#dialog.focus();
  }

  /** Returns whether it handled the key. */
  handleKey({key, code, shiftKey, target}) {
    const digit = /^(?:Digit|Numpad)([1-9])$/.exec(code)?.[1];
    if (key === "ArrowLeft" || key === "ArrowRight") {
      this.#move(key === "ArrowLeft" ? -1 : 1);
    } else if (!isCorrectable) {
      return false;
    } else if (digit && this.#options[digit - 1] !== undefined) {
      this.#toggleTag(this.#options[digit - 1], shiftKey);
    } else if (key === "a" || (key === "Enter" && target === this.#dialog)) {
      this.#finishImage(getLabels(this.image.tags));
    } else if (key === "n") {
      this.#finishImage([]);
    } else if (key === "t") {
      getById("add-tag").focus();
    } else {
      return false;
    }
    return true;
  }

  #move(step) {
    this.show(this.#images, this.#position + step);
  }

  #finishImage(labels) {
    this.#actions.setTags(this.image, labels);
    if (this.#position + 1 < this.#images.length) return this.#move(1);
    showMessage("That was the last image of this list.");
  }

  /** Where an image has one class, a new tag replaces the old one unless `keepsOthers`. */
  #toggleTag(label, keepsOthers) {
    const labels = getLabels(this.image.tags), others = labels.filter((other) => other !== label);
    const replaces = gallery.kind === "oneClass" && !keepsOthers;
    this.#actions.setTags(this.image, labels.includes(label) ? others : [...(replaces ? [] : others), label]);
  }

  #renderPredictions() {
    const renderRow = ([label, score]) =>
        createElement("div", {class: "prediction"}, createElement("b", {}, isSearch ? "Similarity" : classes[label]),
                      createElement("span", {}, isSearch ? score.toFixed(3) : formatPercent(score)));
    return createElement("div", {class: "options"}, this.#actions.getVisibleTags(this.image).map(renderRow));
  }

  #renderOption(label, index) {
    const score = findPrediction(this.image, label)?.[1];
    const attributes = {
      class: "option",
      "aria-pressed": getLabels(this.image.tags).includes(label),
      style: `--fraction:${score ?? 0}`,
      title: gallery.identifiers[label] ?? ""
    };
    return createButton(attributes, ({shiftKey}) => this.#toggleTag(label, shiftKey),
                        renderKey(index < 9 ? index + 1 : "·"), createElement("span", {}, classes[label]),
                        createElement("small", {}, score >= 0.005 && formatPercent(score)));
  }

  /** A field that lists the classes whose names contain its text. */
  #renderTagSearch() {
    const input = createElement(
        "input", {id: "add-tag", placeholder: "Find a class (T)", "aria-label": "Find a class", autocomplete: "off"});
    const list = createElement("div", {id: "matches"});
    let matches = [], selectedIndex = 0;
    const addTag = (label, keepsOthers) =>
        (getLabels(this.image.tags).includes(label) ? this.refresh() : this.#toggleTag(label, keepsOthers));
    const renderMatch = (label, index) => createButton({class: index === selectedIndex ? "selected" : "", tabindex: -1},
                                                       ({shiftKey}) => addTag(label, shiftKey), classes[label]);
    const renderMatches = () => list.replaceChildren(
        ...matches.map(renderMatch), input.value && matches.length === 0 ? "The model has no such class." : "");
    input.oninput = () => {
      const toKey = (text) => foldName(text).normalize("NFD").replace(/\p{M}/gu, "");
      const query = toKey(input.value.trim()), offsets = classes.map((name) => toKey(name).indexOf(query));
      matches = [...classes.keys()]
                    .filter((label) => query && offsets[label] >= 0)
                    .sort((a, b) => offsets[a] - offsets[b] || classes[a].length - classes[b].length)
                    .slice(0, MAX_MATCH_COUNT);
      selectedIndex = 0;
      renderMatches();
      list.scrollIntoView({block: "nearest"});
    };
    input.onkeydown = (event) => {
      const step = {ArrowDown: 1, ArrowUp: -1}[event.key];
      if (event.isComposing || (!step && event.key !== "Enter" && event.key !== "Escape")) return;
      event.preventDefault();
      event.stopPropagation();
      if (event.key === "Escape") return this.refresh();
      if (matches.length === 0) return;
      if (!step) return addTag(matches[selectedIndex], event.shiftKey);
      selectedIndex = (selectedIndex + step + matches.length) % matches.length;
      renderMatches();
    };
    return createElement("div", {class: "tag-search"}, input, list);
  }

  #renderEditor() {
    const image = this.image, labels = getLabels(image.tags);
    this.#options = [...new Set([...this.#options, ...labels])];
    const enable = (button, isEnabled) => Object.assign(button, {disabled: !isEnabled});
    return [
      createElement("div", {id: "review-status", class: image.isReviewed ? "reviewed" : ""}, describeReview(image),
                    labels.length === 0 && (image.isReviewed ? ": none of these" : ": the model gave no tag")),
      createElement("div", {class: "options"}, this.#options.map((label, index) => this.#renderOption(label, index))),
      this.#renderTagSearch(),
      gallery.kind === "oneClass" && createElement("small", {}, "Hold Shift to give an image a second class."),
      createElement("div", {class: "decisions"},
                    createButton({id: "accept", class: "primary"}, () => this.#finishImage(labels),
                                 labels.length > 0 ? "Accept and go on " : "Accept with no tag ", renderKey("Enter")),
                    createButton({id: "none"}, () => this.#finishImage([]), "None of these ", renderKey("N")),
                    enable(createButton({}, () => this.#actions.undo(), "Undo ", renderKey("U")), corrections.canUndo),
                    enable(createButton({id: "reset", title: "Restore the model's tags"},
                                        () => this.#actions.setTags(image, null), "Reset"),
                           image.isReviewed)),
      createElement("small", {}, `${formatCount(corrections.reviewedKeys.size, "image")} reviewed`),
    ];
  }
}
