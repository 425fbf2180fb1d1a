# Alerts show at http://127.0.0.1:9093. To be told of them, give each receiver a destination, such as:
#
#   - name: chat
#     webhook_configs:
#       - url: http://127.0.0.1:8080/alerts
route:
  receiver: chat
  group_by: [alertname, job]
  repeat_interval: 12h
  routes:
    - receiver: pager
      matchers: ['severity="critical"']

receivers:
  - name: chat
  - name: pager
