apiVersion: 1

providers:
  - name: thinkmeter
    folder: thinkmeter
    type: file
    options:
      path: /etc/thinkmeter/dashboards
