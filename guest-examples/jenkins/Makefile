NAME := jenkins
WIT := ../../wit

include ../../host/templates/typescript/Makefile
