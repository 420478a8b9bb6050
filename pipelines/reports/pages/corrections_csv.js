// Writes and reads the corrections table, as data/readers/corrections.cpp does.
const NONE_LABEL = "(none of these)";

const quoteCell = (text) => `"${text.replaceAll("\"", "\"\"")}"`;
/** A cell that a spreadsheet would evaluate as a formula gets a leading apostrophe. */
const escapeCell = (text) => quoteCell(text.replace(/^(?=\s*[=+\-@]|[\t\r])/, "'"));

/** Also protects what a spreadsheet would convert, such as 007, and what the reader would split or take as missing. */
function escapeClassName(name) {
  const isConverted = /^(\s*[=+\-@'#]|[\d.(][\d\s.,:/%e()+-]*$|(n\/?a|nan|null|<na>|true|false)$)/i.test(name);
  const text = isConverted ? `'${name}` : name;
  return quoteCell(/[,;|]|^\[/.test(text) ? `[${quoteCell(text)}]` : text);
}

function downloadCsv(name, header, rows) {
  const text = `\uFEFF${[header, ...rows].join("\r\n")}\r\n`;  // Excel needs the byte order mark to assume UTF-8.
  createElement("a", {href: URL.createObjectURL(new Blob([text], {type: "text/csv"})), download: name}).click();
}

function saveCorrections() {
  const reviewed = corrections.getReviewedImages(), name = `${gallery.title}-corrections.csv`;
  if (reviewed.length === 0) return;
  const rows = reviewed.flatMap((image) => {
    const file = escapeCell(getAbsoluteName(image)), predicted = getLabels(image.accepted);
    if (image.tags.length === 0) return [`${file},${NONE_LABEL},${predicted.length === 0 ? "accepted" : "added"}`];
    return getLabels(image.tags)
        .map((label) =>
                 `${file},${escapeClassName(classes[label])},${predicted.includes(label) ? "accepted" : "added"}`);
  });
  downloadCsv(name, "file,class,correction", rows);
  showMessage(`Your browser is saving ${name}, with ${formatCount(reviewed.length, "image")}. ` +
      "To learn from it, run impasto adapt again with that file as one more --photos.");
}

function parseCsv(text, delimiter) {
  const cellPattern = new RegExp(`(?:"((?:[^"]|"")*)"|([^${delimiter}\\r\\n]*))(${delimiter}|\\r\\n?|\\n|$)`, "gy");
  const rows = [[]];
  for (const [, quoted, plain, terminator] of text.matchAll(cellPattern)) {
    rows.at(-1).push((quoted?.replaceAll("\"\"", "\"") ?? plain).trim());
    if (terminator !== delimiter) rows.push([]);
  }
  return rows;
}

/** Returns the [file, class] cells of each row below the header, or nothing if `text` is not a corrections table. */
function readCorrectionRows(text) {
  for (const delimiter of [",", ";", "\t"]) {
    const rows = parseCsv(text, delimiter);
    for (const [index, row] of rows.slice(0, 20).entries()) {
      const columns = ["file", "class", "correction"].map((name) => row.map(foldName).indexOf(name));
      if (Math.min(...columns) < 0) continue;
      return rows.slice(index + 1).map((cells) => [cells[columns[0]], cells[columns[1]]]).filter(([
                                                                                                   file, cell
                                                                                                 ]) => file && cell);
    }
  }
}

function parseClassCell(cell) {
  if (/^\(?none of these\)?$/i.test(cell)) return [];
  const names = /^\[".*\]$/.test(cell) ? parseCsv(cell.slice(1, -1), ",")[0] : cell.split(/[;|]/);
  return names.map((name) => name.trim().replace(/^'(?=.)/, ""));
}

/** Applies the corrections of this gallery's images, except those that have a class that it lacks. */
function loadCorrections(name, text) {
  const rows = readCorrectionRows(text);
  if (!rows)
    return showMessage(`${name} is not a corrections table: it needs the columns file, class and correction.`, true);
  const labelsByFile = new Map(), imageByFile = new Map(images.map((image) => [getAbsoluteName(image), image]));
  for (const [file, cell] of rows)
    labelsByFile.set(file, new Set([...labelsByFile.get(file) ?? [], ...parseClassCell(cell).map(findLabel)]));
  const changes = [...labelsByFile]
                      .filter(([file, labels]) => imageByFile.has(file) && !labels.has(undefined))
                      .map(([file, labels]) => [imageByFile.get(file), [...labels]]);
  if (changes.length > 0) corrections.update(changes);
  const ignoredCount = labelsByFile.size - changes.length;
  showMessage(`Loaded the corrections of ${formatCount(changes.length, "image")} from ${name}.` +
                  (ignoredCount > 0 ? ` Left out ${ignoredCount}, whose file or class is not in this gallery.` : ""),
              ignoredCount > 0);
}
