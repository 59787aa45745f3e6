apiVersion: apps/v1
kind: Deployment
metadata: {name: fluxbroker-web}
spec:
  selector:
    matchLabels: {app: fluxbroker-web}
  template:
    metadata:
      labels: {app: fluxbroker-web}
    spec:
      containers:
        - name: fluxbroker
          image: fluxbroker
          args: [serve, --host, 0.0.0.0]
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 1Gi}
---
# Inside the cluster only. The page has no login, so put one in front of any ingress.
apiVersion: v1
kind: Service
metadata: {name: fluxbroker-web}
spec:
  selector: {app: fluxbroker-web}
  ports:
    - {name: http, port: 80, targetPort: http}
