spring:
  data:
    redis:
      cluster:
        nodes: 127.0.0.1:7000,127.0.0.1:7001,127.0.0.1:7002
      lettuce:
        pool:
          max-active: 50
          max-wait: -1
