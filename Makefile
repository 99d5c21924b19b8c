# make demo                          train on a dozen made-up pages and annotate photos of them, in demo/
# make train PAGES=pages WORK=work   build or update an index; each stage is a target too, and so is status
# make reproduce PAGES=pages         make the paper's tables in reproduction/; this takes hours, and resumes
# make test, make lint               check the code
#
# Optional: CONFIG=name-or-file BACKGROUNDS=folder JOBS=n SCHEDULER=address. PAGES is one source, and may hold spaces.
# For reproduce also: SHARE=0.05 TRUTH=file COMIC=source VERIFIED=n OUT=folder.

BOVW := .venv/bin/bovw-sft
WORK ?= work
OUT ?= reproduction
LATER_STAGES := extract vocab tds ctds thresholds

# A variable's text as one shell word, whatever it holds. A leading ~/ is the home folder.
quoted = '$(subst ','\'',$(1))'
argument = $(if $(filter ~/%,$(firstword $(value $(1)))),~/)$(call quoted,$(subst ^^,,$(subst ^^~/,,^^$(value $(1)))))
option = $(if $(value $(2)),$(1) $(call argument,$(2)))
unexport PAGES WORK CONFIG BACKGROUNDS JOBS SCHEDULER SHARE TRUTH COMIC VERIFIED OUT
RUN_OPTIONS = $(call option,--config,CONFIG) $(call option,--jobs,JOBS) $(call option,--scheduler,SCHEDULER)
STAGE_OPTIONS = $(call option,--work,WORK) $(RUN_OPTIONS)

.PHONY: help setup setup-dev demo train render $(LATER_STAGES) status reproduce test lint
.NOTPARALLEL:

help:
	@sed -n '/^$$/q; s/^# \{0,1\}//p' Makefile

setup:
	@scripts/setup.sh $(if $(value SCHEDULER),cluster)

setup-dev:
	@scripts/setup.sh dev,cluster

demo: setup
	.venv/bin/python scripts/demo.py demo
	$(BOVW) train demo/pages --work demo/work --replace
	$(BOVW) query demo/photos --work demo/work --out demo/annotated
	@echo "The annotated photos are in demo/annotated"

train render: setup
	@$(BOVW) $@ $(STAGE_OPTIONS) $(call option,--backgrounds,BACKGROUNDS) $(call option,--,PAGES)

$(LATER_STAGES): setup
	@$(BOVW) $@ $(STAGE_OPTIONS)

status: setup
	@$(BOVW) status $(call option,--work,WORK)

reproduce: setup
	@$(BOVW) $@ $(call option,--out,OUT) $(RUN_OPTIONS) $(call option,--share,SHARE) $(call option,--truth,TRUTH) \
		$(call option,--comic,COMIC) $(call option,--verified,VERIFIED) $(call option,--backgrounds,BACKGROUNDS) \
		$(call option,--,PAGES)

test: setup-dev
	.venv/bin/python -m pytest

lint: setup-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
