# CIFAR bins -> shards -> a check of the shards. Run it with: make -C examples -j
RECORDIO ?= recordio
SOURCE ?= ../sample_data/cifar-10-batches-bin
OUT ?= out
SHARDS ?= 4
SPLITS := train test

.DELETE_ON_ERROR:
.PHONY: all clean

all: $(SPLITS:%=$(OUT)/_meta/%.verified)

# A set's manifest is written last, so it stands for all the shards. The depfile lists what was read.
$(SPLITS:%=$(OUT)/_meta/%.tfrecords.json): $(OUT)/_meta/%.tfrecords.json:
	$(RECORDIO) convert cifar $(SOURCE) --split $* --shards $(SHARDS) --shuffle -o $@ --depfile $(OUT)/_meta/$*.d

$(OUT)/_meta/%.verified: $(OUT)/_meta/%.tfrecords.json
	$(RECORDIO) verify $<
	touch $@

clean:
	rm -rf $(OUT)

-include $(SPLITS:%=$(OUT)/_meta/%.d)
