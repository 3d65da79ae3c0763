NAME := junit
WIT := ../../wit
SAMPLES := samples/*.xml
REQUIREMENTS := ../../host/templates/python/requirements.txt

include ../../host/templates/python/Makefile
