const getRecords = (type) => records.filter((record) => record.type === type);
const renderSection = (className, title, ...content) =>
    createElement("section", {class: className}, createElement("h2", {}, title), content);

function renderExamples(examples) {
  const renderRow = ({photo, style, copy: stylized}) => createElement(
      "div", {class: "card example"},
      [[photo, "Photo"], [style, "Style"], [stylized, "Stylized"]].map(
          ([source, role]) =>
              source && createElement("figure", {}, renderImage(source, role), createElement("figcaption", {}, role))));
  return renderSection("stylized", "Stylized photos",
                       createElement("p", {}, "The subject should still be recognizable in the stylized image."),
                       createElement("div", {class: "cards examples"}, examples.map(renderRow)));
}

function parseJsonLines(text) {
  return text.split("\n").flatMap((line) => {
    try {
      return [JSON.parse(line) ?? {}];
    } catch {
      return [];
    }
  });
}

/**
 * Returns the series of each field, by title and name. Members of an array or object share a title, as do GROUP.MEMBER
 * and share_of_CLASS.
 */
function collectSeries(lines, classes) {
  const charts = new Map();
  const addPoint = (title, name, step, value) => {
    if (!Number.isFinite(step) || !Number.isFinite(value)) return;
    if (!charts.has(title)) charts.set(title, new Map());
    if (!charts.get(title).has(name)) charts.get(title).set(name, []);
    charts.get(title).get(name).push([step, value]);
  };
  for (const {step, seconds, ...fields} of lines) {
    for (const [field, value] of Object.entries(fields)) {
      const [group, ...member] = field.replace(/^share_of_/, "class_fractions.").split(".");
      const isByClass = Array.isArray(value) && value.length === classes.length;
      addPoint(group, member.join("."), step, value);
      if (typeof value !== "object" || value === null) continue;
      for (const [key, memberValue] of Object.entries(value))
        addPoint(field, isByClass ? classes[key] : key, step, memberValue);
    }
  }
  return [...charts].map(
      ([title, series]) =>
          ({title: title.replaceAll("_", " "), series: [...series].map(([name, points]) => ({name, points}))}));
}

function renderTraining(fields) {
  return renderSection("training", "Training", createElement("p", {}, "Hover over a curve to see its values."),
                       createElement("div", {class: "cards charts"},
                                     fields.map(({title, series}) => renderChart(title, series, {xLabel: "step"}))));
}

/** A method without training steps logs each field once, so there are no curves. */
function renderFit(fields) {
  const getValue = ({points}) => points.at(-1)[1], isScalar = ({series}) => series[0].name === "";
  const formatValue = (value) => (Number.isInteger(value) ? formatInteger(value) : formatNumber(value));
  const renderGroup = ({title, series}) => {
    const maxValue = Math.max(...series.map(getValue), 1e-9);
    return [
      renderHeading(title),
      renderBars(series.map((one) => [one.name, getValue(one) / maxValue, formatValue(getValue(one))]))
    ];
  };
  return renderSection(
      "fit", "Fit", createElement("p", {}, "This method has no training steps. These are the fields of metrics.jsonl."),
      renderMetrics(fields.filter(isScalar).map(({title, series}) => [formatValue(getValue(series[0])), title])),
      fields.filter((field) => !isScalar(field)).map(renderGroup));
}

function renderTagging({art: artCount, untagged: untaggedCount, classes: rows}, classes) {
  const maxCount = Math.max(...rows.map((row) => row.tagged), 1),
        unusedCount = rows.filter((row) => !row.tagged).length;
  const renderRow = ({name, labeled, tagged, examples}) => createElement(
      "div", {class: "class-row"},
      createElement("div", {}, createElement("b", {}, name),
                    createElement("div", {class: "bar", style: `--fraction:${tagged / maxCount}`}),
                    `${formatCount(tagged, "artwork")} · ${
                        labeled > 0 ? formatCount(labeled, "labeled image") : "by its name only"}`),
      createElement(
          "div", {},
          examples.map(({file, image}) => image && createElement("img", {src: image, alt: file, title: file}))));
  return renderSection(
      "tagging", "Tags on the art", renderMetrics([
        [formatInteger(artCount - untaggedCount), `tagged, of ${formatCount(artCount, "artwork")}`],
        [formatInteger(untaggedCount), "with no tag"],
        [`${rows.length - unusedCount} of ${rows.length}`, "classes found"]
      ]),
      renderHeading("Most confident artworks by class",
                    "If these are wrong, give the class synonyms, photos or corrections."),
      rows.map((row, label) => ({...row, name: classes[label]})).sort((a, b) => b.tagged - a.tagged).map(renderRow));
}

/** Shows a run's progress, and reloads the page, which the run replaces at each checkpoint. */
function renderProgress({step, steps: stepCount, time}) {
  const reloadMilliseconds = 5000, staleMinutes = 15, minutes = Math.floor((Date.now() - time) / 60000);
  setInterval(() => document.hidden || !getSelection().isCollapsed || location.reload(), reloadMilliseconds);
  return createElement(
      "section", {id: "progress"},
      createElement("h2", {}, "In progress",
                    stepCount > 0 && `: step ${formatInteger(step)} of ${formatInteger(stepCount)}`),
      createElement("div", {class: "bar", style: `--fraction:${step / Math.max(stepCount, 1)}`}),
      createElement("p", {}, `Last updated ${new Date(time).toLocaleString()}. This page refreshes itself.`,
                    minutes >= staleMinutes && " If the run has stopped, repeat its command with --resume."));
}

/** Sums the segments of a run, since `seconds` restarts from 0 on each resume. */
function formatTrainingTime(lines) {
  const times = lines.map((line) => line.seconds ?? 0);
  const seconds = sum(times.filter((time, index) => index + 1 === times.length || times[index + 1] < time));
  if (seconds < 100) return formatCount(Math.round(seconds), "second");
  return seconds < 6000 ? formatCount(Math.round(seconds / 60), "minute") : `${(seconds / 3600).toFixed(1)} hours`;
}

function renderRecipe(config) {
  const rows = [...config.matchAll(/^(?:# (.+?): (.*), checksum .*|(\w+) = (.*))$/gm)].map(
      ([, datasetName, count, key, value]) => createElement("div", {}, createElement("dt", {}, datasetName ?? key),
                                                            createElement("dd", {}, count ?? value)));
  return renderSection("settings", "Recipe",
                       createElement("p", {}, "Every setting that the run used, as in config.toml."),
                       createElement("dl", {class: "recipe"}, rows));
}

function showReport() {
  const {title, kind, architecture, classes = [], config = "", metrics = "", progress} = getRecords("run")[0];
  const lines = parseJsonLines(metrics), examples = getRecords("example"), evaluations = getRecords("scores");
  const [tagging] = getRecords("tagging"), hasSteps = lines.some((line) => line.step > 0);
  const fields = collectSeries(lines, classes)
                     .filter(({title}) => hasSteps || !tagging || !["class fractions", "art tagged"].includes(title));
  setTitle(title, [
    kind && `${architecture} ${kind}`, classes.length > 8 ? `${classes.length} classes` : classes.join(", "),
    hasSteps && `${formatCount(lines.at(-1).step ?? 0, "step")} in ${formatTrainingTime(lines)}`
  ]);
  populateNode(document.querySelector("main"), {}, [
    progress && renderProgress(progress),
    evaluations.map((record) =>
                        renderSection("evaluation", `Metrics on ${record.name}`,
                                      (record.cells ? renderClassificationMetrics : renderDetectionMetrics)(record))),
    tagging && tagging.art > 0 && renderTagging(tagging, classes),
    evaluations.length === 0 && classes.length > 0 &&
        renderSection("not-evaluated", "Not evaluated yet",
                      createElement("p", {}, "Run ", createElement("code", {}, "impasto eval RUN DATA"),
                                    " on labeled art to add its metrics and errors here.")),
    examples.length > 0 && renderExamples(examples),
    fields.length > 0 && (hasSteps ? renderTraining : renderFit)(fields),
    config && renderRecipe(config),
  ]);
}

showReport();
