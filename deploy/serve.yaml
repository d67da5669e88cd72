# Search, the dashboard and the API. Add CRAWLER_API_KEY to the secret, and put an Ingress in front of the Service.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: crawler-serve
spec:
  replicas: 1
  selector:
    matchLabels: {app: crawler-serve}
  template:
    metadata:
      labels: {app: crawler-serve}
    spec:
      terminationGracePeriodSeconds: 45
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true}
      containers:
        - name: serve
          image: crawler-cluster
          args: [crawler, serve, --host, 0.0.0.0, --port, "8000"]
          envFrom:
            - secretRef: {name: crawler}
          readinessProbe:
            httpGet: {path: /healthz, port: 8000}
          resources:
            requests: {cpu: 500m, memory: 384Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: crawler-serve
spec:
  selector: {app: crawler-serve}
  ports:
    - {port: 80, targetPort: 8000}
