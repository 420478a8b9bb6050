// Keeps corrections in localStorage, which all pages opened from files may share. An entry is keyed by the image (its
// absolute path and content) and by the class list, and has class names, so it does not depend on the model or the
// page.
const STORAGE_PREFIX = "impasto:";

const foldName = (name) => name.normalize().toLowerCase();
const labelByName =
    new Map([...classes.map((name, label) => [foldName(name), label]), ...classes.map((name, label) => [name, label])]);
const findLabel = (name) => labelByName.get(name) ?? labelByName.get(foldName(name));

/** 64-bit FNV-1a. */
function hashText(text) {
  let hash = 0xcbf29ce484222325n;
  for (const character of text) hash = BigInt.asUintN(64, (hash ^ BigInt(character.codePointAt(0))) * 0x100000001b3n);
  return hash.toString(36);
}

class CorrectionStore {
  #classListId = hashText(JSON.stringify([...classes].sort()));
  #imagesByKey = new Map();
  #entries = new Map();           // By image key: {names, time}. `names` is null after a reset.
  #inheritedEntries = new Map();  // The latest that was made under another class list, with that list's `labels`.
  #undoStack = [];
  reviewedKeys = new Set();
  isPersistent = true;

  constructor() {
    for (const image of isCorrectable ? images : []) {
      if (!this.#imagesByKey.has(image.key)) this.#imagesByKey.set(image.key, []);
      this.#imagesByKey.get(image.key).push(image);
    }
    if (isCorrectable) this.#accessStorage(() => this.#load());
  }

  get imageCount() {
    return this.#imagesByKey.size;
  }
  get canUndo() {
    return this.#undoStack.length > 0;
  }
  getReviewedImages() {
    return [...this.reviewedKeys].map((key) => this.#imagesByKey.get(key)[0]).sort((a, b) => a.index - b.index);
  }

  /**
   * Applies [image, labels] pairs as one step for undo(). No labels mean "none of these", and null resets the image.
   */
  update(changes) {
    this.#undoStack.push(changes.map(([image]) => [image, this.#entries.get(image.key)]).reverse());
    const classListKey = `${STORAGE_PREFIX}classes:${this.#classListId}`;
    this.#accessStorage(() => localStorage.setItem(classListKey, JSON.stringify(classes)));
    for (const [image, labels] of changes)
      this.#write(image.key, {names: labels && labels.map((label) => classes[label]), time: Date.now()});
  }

  /** Returns an image that it restored, if any. */
  undo() {
    const changes = this.#undoStack.pop() ?? [];
    for (const [image, entry] of changes) this.#write(image.key, entry);
    return changes[0]?.[0];
  }

  /** Applies another tab's change. Returns whether it concerns this gallery. */
  handleStorageEvent({key, newValue}) {
    const [, imageKey] = key?.split(`${STORAGE_PREFIX}${this.#classListId}:`) ?? [];
    if (!this.#imagesByKey.has(imageKey)) return false;
    this.#entries.set(imageKey, JSON.parse(newValue));
    this.#applyEntry(imageKey);
    return true;
  }

  #accessStorage(access) {
    try {
      access();
    } catch {
      this.isPersistent = false;  // Storage is disabled or full.
    }
  }

  #write(imageKey, entry) {
    this.#entries.set(imageKey, entry);
    this.#applyEntry(imageKey);
    const key = `${STORAGE_PREFIX}${this.#classListId}:${imageKey}`;
    this.#accessStorage(() =>
                            (entry ? localStorage.setItem(key, JSON.stringify(entry)) : localStorage.removeItem(key)));
  }

  /** Returns the labels that another class list shares with this one, or null if it is a different vocabulary. */
  #readSharedLabels(classListId) {
    const names = JSON.parse(localStorage.getItem(`${STORAGE_PREFIX}classes:${classListId}`)) ?? [];
    const labels = new Set(names.map(findLabel).filter((label) => label !== undefined));
    return 2 * labels.size > Math.min(names.length, classes.length) ? labels : null;
  }

  #load() {
    const labelsByClassList = new Map();
    for (const key of Object.keys(localStorage)) {
      const [, classListId, imageKey] = key.split(":");
      if (!key.startsWith(STORAGE_PREFIX) || classListId === "classes" || !this.#imagesByKey.has(imageKey)) continue;
      const entry = JSON.parse(localStorage.getItem(key));
      if (classListId === this.#classListId) {
        this.#entries.set(imageKey, entry);
      } else {
        if (!labelsByClassList.has(classListId))
          labelsByClassList.set(classListId, this.#readSharedLabels(classListId));
        const labels = labelsByClassList.get(classListId);
        if (labels && entry.time > (this.#inheritedEntries.get(imageKey)?.time ?? 0))
          this.#inheritedEntries.set(imageKey, {...entry, labels});
      }
      this.#applyEntry(imageKey);
    }
  }

  /** A class that the reviewer did not have keeps its prediction. If it is predicted, the image needs a new review. */
  #applyEntry(imageKey) {
    const entry = this.#entries.get(imageKey) ?? this.#inheritedEntries.get(imageKey);
    const labels = entry?.names?.map(findLabel).filter((label) => label !== undefined);
    for (const image of this.#imagesByKey.get(imageKey)) {
      const unreviewed = image.accepted.filter(([label]) => !labels || entry.labels?.has(label) === false);
      image.tags = [...(labels ?? []).map((label) => [label, 1]), ...unreviewed];
      image.isReviewed = labels !== undefined && unreviewed.length === 0;
      this.reviewedKeys[image.isReviewed ? "add" : "delete"](imageKey);
    }
  }
}

const corrections = new CorrectionStore();

function describeReview(image) {
  if (!image.isReviewed) return "Not reviewed";
  const sortLabels = (predictions) => getLabels(predictions).sort().join();
  return sortLabels(image.tags) === sortLabels(image.accepted) ? "Accepted" : "Corrected";
}
