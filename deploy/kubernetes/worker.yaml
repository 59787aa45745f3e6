apiVersion: apps/v1
kind: Deployment
metadata: {name: fluxbroker-worker}
spec:
  selector:
    matchLabels: {app: fluxbroker-worker}
  template:
    metadata:
      labels: {app: fluxbroker-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9100"}
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: fluxbroker
          image: fluxbroker
          args: [consume]
          ports:
            - {name: http, containerPort: 9100}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 1Gi}
