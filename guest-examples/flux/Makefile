NAME := flux
WIT := ../../wit

include ../../host/templates/go/Makefile
