// The table of operators, of which each file here has a part.
#pragma once

#include "compiler/Import/Onnx/Items.h"

namespace vkmlc {

llvm::ArrayRef<Importer> activationImporters();
llvm::ArrayRef<Importer> attentionImporters();
llvm::ArrayRef<Importer> bitImporters();
llvm::ArrayRef<Importer> castImporters();
llvm::ArrayRef<Importer> compactionImporters();
llvm::ArrayRef<Importer> constantImporters();
llvm::ArrayRef<Importer> contribAttentionImporters();
llvm::ArrayRef<Importer> contribBlockWeightImporters();
llvm::ArrayRef<Importer> contribFusedImporters();
llvm::ArrayRef<Importer> contribLayerImporters();
llvm::ArrayRef<Importer> contribQuantizationImporters();
llvm::ArrayRef<Importer> determinantImporters();
llvm::ArrayRef<Importer> einsumImporters();
llvm::ArrayRef<Importer> elementwiseImporters();
llvm::ArrayRef<Importer> featureImporters();
llvm::ArrayRef<Importer> forerunnerImporters();
llvm::ArrayRef<Importer> gatherImporters();
llvm::ArrayRef<Importer> mathsImporters();
llvm::ArrayRef<Importer> movementImporters();
llvm::ArrayRef<Importer> normalizationImporters();
llvm::ArrayRef<Importer> positionImporters();
llvm::ArrayRef<Importer> predictorImporters();
llvm::ArrayRef<Importer> matMulImporters();
llvm::ArrayRef<Importer> quantizationImporters();
llvm::ArrayRef<Importer> randomImporters();
llvm::ArrayRef<Importer> recurrentImporters();
llvm::ArrayRef<Importer> reductionImporters();
llvm::ArrayRef<Importer> regionImporters();
llvm::ArrayRef<Importer> resizeImporters();
llvm::ArrayRef<Importer> samplingImporters();
llvm::ArrayRef<Importer> scanImporters();
llvm::ArrayRef<Importer> scatterImporters();
llvm::ArrayRef<Importer> signalImporters();
llvm::ArrayRef<Importer> sortingImporters();
llvm::ArrayRef<Importer> suppressionImporters();
llvm::ArrayRef<Importer> trainingImporters();
llvm::ArrayRef<Importer> convTransposeImporters();
llvm::ArrayRef<Importer> treeImporters();
llvm::ArrayRef<Importer> convAndPoolImporters();

llvm::ArrayRef<ItemImporter> controlFlowImporters();
llvm::ArrayRef<ItemImporter> sequenceImporters();

} // namespace vkmlc
