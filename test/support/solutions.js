// An invented Sentinel solution, as its source files and as its package.
const resource = (type, properties, more) => ({
  type: `Microsoft.SecurityInsights/${type}`,
  name: 'Acme',
  properties,
  ...more,
});
const textbox = (name, label, type, placeholder) => ({
  type: 'Textbox',
  parameters: { name, label, type, placeholder },
});

const POLLER = resource(
  'dataConnectors',
  {
    connectorDefinitionName: 'AcmeAudit',
    dcrConfig: { streamName: 'Custom-Acme', dataCollectionEndpoint: '{{dataCollectionEndpoint}}' },
    auth: { type: 'APIKey', ApiKey: '{{pin}}', ApiKeyName: 'X-Pin' },
    request: {
      apiEndpoint: '{{site}}/audit',
      startTimeAttributeName: 'since',
      endTimeAttributeName: 'until',
      queryParameters: { level: "[[parameters('level')[0]]" },
    },
    paging: { pagingType: 'LinkHeader' },
    response: { eventsJsonPaths: ['$.events'] },
  },
  { kind: 'RestApiPoller' },
);

export function rule(transformKql = 'source | project TimeGenerated = at, User = toupper(who)') {
  const columns = [
    { name: 'at', type: 'datetime' },
    { name: 'who', type: 'string' },
  ];
  const dataFlows = [{ streams: ['Custom-Acme'], outputStream: 'Custom-Acme_CL', transformKql }];
  return {
    type: 'Microsoft.Insights/dataCollectionRules',
    properties: { streamDeclarations: { 'Custom-Acme': { columns } }, dataFlows },
  };
}

const level = {
  name: 'level',
  label: 'Level',
  options: [
    { key: 'all', text: 'Everything' },
    { key: 'high', text: 'Alarms' },
  ],
};

const DEFINITION = resource('dataConnectorDefinitions', {
  connectorUiConfig: {
    id: 'AcmeAudit',
    instructionSteps: [
      {
        title: 'Make a PIN',
        description: 'Open **Settings**.\rtargets: []',
        instructions: [
          textbox('Site', 'Your site', 'text', 'https://acme.example'),
          textbox('pin', 'PIN', 'password'),
          { type: 'Dropdown', parameters: level },
        ],
      },
    ],
  },
});

const content = (contentKind, resources, parameters) => ({
  type: 'Microsoft.OperationalInsights/workspaces/providers/contentTemplates',
  properties: { contentKind, mainTemplate: { parameters, resources } },
});

const PACKAGE = {
  resources: [
    content('DataConnector', [DEFINITION, rule()]),
    content('ResourcesDataConnector', [POLLER], { site: { defaultValue: 'site' } }),
  ],
};

/** By path below a checkout. The names of the files say nothing. */
export function solutionFiles(name, own = rule()) {
  const files = {
    'Data Connectors/ccp/1.json': [POLLER],
    'Data Connectors/ccp/2.json': own,
    'Data Connectors/ccp/3.json': DEFINITION,
    'Package/mainTemplate.json': PACKAGE,
  };
  return Object.entries(files).map(([path, value]) => ({
    path: `Solutions/${name}/${path}`,
    text: `\uFEFF${JSON.stringify(value)}`,
  }));
}
