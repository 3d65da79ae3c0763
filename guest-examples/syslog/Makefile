NAME := syslog
WIT := ../../wit
SAMPLES := samples/*.log
CFLAGS := -iquote ../../host/templates/c

include ../../host/templates/c/Makefile
