# A pod in which clrlens watches the container beside it. See docs/watch.md.
apiVersion: v1
kind: Pod
metadata:
  name: shop
spec:
  shareProcessNamespace: true
  containers:
    - name: shop
      image: your-registry/shop
    - name: clrlens
      # An image that holds nothing but the executable, as /clrlens.
      image: your-registry/clrlens
      command: ["/clrlens", "watch", "Shop", "--all", "--name", "default", "-o", "/captures"]
      args:
        - --buffer=64MB
        - --count=0
        - --on=crash
        - --on=gc-pause>500ms
        # Keep this below the volume's sizeLimit, past which Kubernetes evicts the whole pod.
        - --max-disk=900MB
      securityContext:
        runAsUser: 0
        readOnlyRootFilesystem: true
        capabilities:
          drop: ["ALL"]
          # To read the memory and the files of another user's process, and to reach its socket.
          add: ["SYS_PTRACE", "DAC_OVERRIDE"]
      resources:
        limits:
          memory: 192Mi
      volumeMounts:
        - name: captures
          mountPath: /captures
  volumes:
    # Use a persistent volume for captures that must outlast the pod.
    - name: captures
      emptyDir:
        sizeLimit: 1Gi
