# 40 customers from a spreadsheet, each with its API key in Vault and an index of its own in Splunk. To try it with
# stand-ins for the API and for Splunk:
#
#   vault server -dev -dev-root-token-id=sample-root &
#   export VAULT_ADDR=http://127.0.0.1:8200 VAULT_TOKEN=sample-root
#   node examples/tenants/sample-services.js &    # it also writes the keys to Vault
#   pollard run examples/tenants/pollard.yaml --once
devices:
  - name: saas
    type: ccf
    tenants_file: customers.csv
    quota: { rate: 5 }
    properties:
      ccf_config_file: PollingConfig.json
      baseUrl: http://127.0.0.1:8793
      apiKey: $secret{store=vault,ref=tenants/{{_ingest.tenant}}#key}
      dedupe: $.id

targets:
  - name: siem
    type: splunk
    properties:
      endpoints:
        - endpoint: http://127.0.0.1:8793
          token: $secret{store=vault,ref=splunk#token}
      index: logs_{{_ingest.tenant}}

credentials:
  - name: vault
    type: hashicorpvault
    properties:
      address: ${VAULT_ADDR}
      token: ${VAULT_TOKEN}
