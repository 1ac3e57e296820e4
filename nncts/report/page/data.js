// The runs that `html.py` embeds, and all their cases in one list, the most urgent first.
const { runs, operations, types } = JSON.parse(byId("data").textContent);
const severalRuns = runs.length > 1;

for (const run of runs) {
  for (const item of run.cases) {
    item.run = run;
    item.group &&= run.groups[item.group - 1];
    item.reason &&= run.reasons[item.reason - 1];
  }
}
const urgency = (item) => 2 * Boolean(item.fails_build) + Boolean(item.group);
const cases = runs.flatMap((run) => run.cases).sort((a, b) => urgency(b) - urgency(a));
