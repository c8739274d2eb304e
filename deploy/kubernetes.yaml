# tracepointd on each node, with a forwarder beside it. It needs Kubernetes 1.30 or later.
# Set both images and COLLECTOR, then: kubectl apply -f kubernetes.yaml
# docs/kubernetes.md explains each privilege.
apiVersion: v1
kind: Namespace
metadata:
  name: tracepointd
  labels:
    # The stricter levels refuse hostPID, hostPath and SYS_ADMIN.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: tracepointd
  namespace: tracepointd
data:
  tracepointd.conf: |
    # The recipe `execs` adds arguments, with rules that hide secrets in them.
    [subscription execs]
    event   = sched:sched_process_exec
    fields  = filename
    context = process, cgroup

    [subscription oom-kills]
    event   = oom:mark_victim
    subject = pid
    context = process, cgroup
    buffer  = 64K
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: tracepointd
  namespace: tracepointd
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: tracepointd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tracepointd
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      # Older kernels take tens of milliseconds to release each tracepoint.
      terminationGracePeriodSeconds: 90
      initContainers:
        # As a sidecar it is stopped after the daemon, and so sends the daemon's last records.
        - name: forwarder
          restartPolicy: Always
          image: localhost/tracepointd:latest
          imagePullPolicy: IfNotPresent
          command:
            - tracepointctl
            - forward
            - $(COLLECTOR)
            - --cursor-file=/var/lib/forwarder/cursor
          env:
            - name: COLLECTOR
              value: otlp+http://otel-collector.observability:4318
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: OTEL_RESOURCE_ATTRIBUTES
              value: k8s.node.name=$(NODE_NAME)
          securityContext:
            runAsNonRoot: true
            # With hostPID it can inspect any process of the node that has its uid, so choose one
            # that no image uses.
            runAsUser: 60917
            runAsGroup: 60917
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
            limits:
              memory: 128Mi
          volumeMounts:
            - name: sockets
              mountPath: /run/tracepointd
              readOnly: true
            - name: cursor
              mountPath: /var/lib/forwarder
      containers:
        - name: daemon
          image: localhost/tracepointd:latest
          imagePullPolicy: IfNotPresent
          command:
            - tracepointd
            - --best-effort
            - --watch-config
            - --host-name=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          securityContext:
            # Kubernetes gives capabilities only to root. The sockets get the forwarder's group.
            runAsUser: 0
            runAsGroup: 60917
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
              add:
                - SYS_ADMIN
                - SYS_PTRACE
                - DAC_READ_SEARCH
                - IPC_LOCK
                - SYSLOG
            seccompProfile:
              type: RuntimeDefault
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          # The daemon answers once its subscriptions are open, and for as long as its loop turns.
          startupProbe:
            exec:
              command:
                - tracepointctl
                - status
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 60
          livenessProbe:
            exec:
              command:
                - tracepointctl
                - status
            periodSeconds: 30
            timeoutSeconds: 10
          # The daemon keeps its rings and backlogs within this limit.
          resources:
            requests:
              cpu: 20m
              memory: 128Mi
            limits:
              memory: 512Mi
          volumeMounts:
            - name: config
              mountPath: /etc/tracepointd
              readOnly: true
            - name: sockets
              mountPath: /run/tracepointd
            - name: cgroups
              mountPath: /sys/fs/cgroup
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: tracepointd
        - name: sockets
          emptyDir: {}
        - name: cursor
          emptyDir: {}
        - name: cgroups
          hostPath:
            path: /sys/fs/cgroup
            type: Directory
