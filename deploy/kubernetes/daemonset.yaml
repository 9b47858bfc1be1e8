apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: smolder
spec:
  minReadySeconds: 30
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # No surge: two agents cannot share a node's store.
      maxUnavailable: 10%
  template:
    spec:
      # To see the node's processes, and through them its files. Nothing else has to be mounted.
      hostPID: true
      # Pod labels come from the node's files, not from the API server.
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: smolder
          args:
            - agent
            - --config=/etc/smolder/agent.conf
            - --label=host=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            #- {name: DEBUGINFOD_URLS, value: "https://debuginfod.example.org"}
          ports:
            - name: http
              containerPort: 7717
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 4
          resources:
            requests: {cpu: 10m, memory: 96Mi}
            # Room for a worker that reads a large debug file, and for a day's flame graph.
            limits: {cpu: "1", memory: 1Gi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # deploy/systemd/smolder.service gives the reason for each.
              add:
                - BPF
                - PERFMON
                - IPC_LOCK
                - SYS_PTRACE
                - CHECKPOINT_RESTORE
                - DAC_READ_SEARCH
                - SYSLOG
                - SETUID
                - SETGID
                - KILL
                - SYS_ADMIN
                # In place of its LimitMEMLOCK=, for Linux 5.10. The agent gives it up at the start.
                - SYS_RESOURCE
            seccompProfile: {type: RuntimeDefault}
            # A runtime's own profiles keep a container from reading other processes in /proc.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: data, mountPath: /var/lib/smolder}
            - {name: cache, mountPath: /var/cache/smolder}
            - {name: config, mountPath: /etc/smolder, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/smolder, readOnly: true}
      volumes:
        # On the node, so that history and unsent profiles outlive the pod.
        - name: data
          hostPath: {path: /var/lib/smolder, type: DirectoryOrCreate}
        # For indexes of debug information, up to 512 MiB, and debuginfod's downloads.
        - name: cache
          emptyDir: {}
        - name: config
          configMap: {name: smolder}
        - name: secrets
          projected:
            defaultMode: 0400
            sources:
              - secret: {name: smolder}
              # A key that is named must exist, so the kubelet starts the agent only once it does.
              - secret: {name: smolder, items: [{key: token, path: token}]}
