from graphcore.compat import contrib_framework

framework = contrib_framework
