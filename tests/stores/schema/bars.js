// Runs panels of bars through Grafana's own transformations and reducers.
// Standard input has a list of {panel, frames}. Standard output gets each panel's bars, as [title, value].
const { JSDOM } = require('jsdom');

const { window } = new JSDOM('', { url: 'http://localhost/' });
for (const name of Object.getOwnPropertyNames(window)) {
  if (!(name in globalThis)) globalThis[name] = window[name];
}

const grafana = require('@grafana/data');
const { lastValueFrom } = require('rxjs');

const theme = grafana.createTheme();
grafana.standardTransformersRegistry.setInit(() =>
  ['reduce', 'sortBy'].map((id) => ({
    id,
    name: id,
    transformation: Object.values(grafana.standardTransformers).find((it) => it.id === id),
  }))
);

async function bars({ panel, frames }) {
  const data = await lastValueFrom(grafana.transformDataFrame(panel.transformations, frames.map(grafana.toDataFrame)));
  const shown = grafana.getFieldDisplayValues({
    data,
    reduceOptions: panel.options.reduceOptions,
    fieldConfig: panel.fieldConfig,
    replaceVariables: (text) => text,
    theme,
  });
  return shown.map(({ display }) => [display.title, display.numeric]);
}

Promise.all(JSON.parse(require('fs').readFileSync(0)).map(bars)).then((all) =>
  process.stdout.write(JSON.stringify(all), () => process.exit())
);
