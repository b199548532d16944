// What a dashboard must satisfy. The test assigns each to this type as a literal,
// so that tsc reports unknown keys as well as wrong values.
import { Dashboard, Panel } from '@grafana/schema';
import * as bargauge from '@grafana/schema/dist/esm/raw/composable/bargauge/panelcfg/x/BarGaugePanelCfg_types.gen';
import * as stat from '@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen';
import * as timeseries from '@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen';

// JSON has an enum's value, where TypeScript wants its member.
type Json<T> = T extends string ? `${T}` : T extends object ? { [K in keyof T]: Json<T[K]> } : T;

// Grafana fills in the options that a panel leaves out.
type Kind<Type, Options, Custom> = Omit<Panel, 'type' | 'options' | 'fieldConfig'> & {
  type: Type;
  options: Partial<Options>;
  fieldConfig: Omit<NonNullable<Panel['fieldConfig']>, 'defaults'> & {
    defaults: Omit<NonNullable<Panel['fieldConfig']>['defaults'], 'custom'> & { custom?: Custom };
  };
};

export type Checked = Json<
  Omit<Dashboard, 'panels'> & {
    panels: Array<
      | Kind<'timeseries', timeseries.Options, timeseries.FieldConfig>
      | Kind<'bargauge', bargauge.Options, never>
      | Kind<'stat', stat.Options, never>
    >;
  }
>;
