"""How well unit vectors are arranged by label: what TempACL's Figure 3 shows, in numbers."""

import math
from typing import Any

import torch
from torch import Tensor

__all__ = ["alignment", "silhouette", "uniformity"]


def alignment(points: Tensor, labels: Tensor) -> float:
    """Wang and Isola (2020): the mean squared distance of positive pairs, here of two points with the same label.

    points: (N, D), L2-normalised. labels: (N,). From 0 to 4; lower is tighter.
    """
    first, second = torch.triu_indices(len(points), len(points), offset=1)  # the order of pdist
    return torch.pdist(points.double())[labels[first] == labels[second]].square().mean().item()


def uniformity(points: Tensor) -> float:
    """Wang and Isola (2020): log mean exp(-2 ‖x - y‖²) over all pairs. 0 when collapsed; lower is more spread."""
    exponents = -2 * torch.pdist(points.double()).square()
    return exponents.logsumexp(dim=0).item() - math.log(len(exponents))


def silhouette(points: Tensor, labels: Tensor) -> float:
    """The mean silhouette by cosine distance: 1 for clean clusters, about 0 for none, NaN where it is undefined."""
    from sklearn.metrics import silhouette_score  # slow to import, and most notebooks do without

    if not 1 < len(labels.unique()) < len(labels):
        return math.nan
    return float(silhouette_score(points.double().numpy(), labels.numpy(), metric="cosine"))


def sample_by_label(labels: Tensor, per_label: int) -> Tensor:
    """The places of at most so many points of each label, shuffled, and the same at each call."""
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    is_label = labels[order, None] == labels.unique()  # (N, C)
    return order[is_label.cumsum(dim=0)[is_label] <= per_label]


def summarise(points: Tensor, labels: Tensor, per_label: int = 100) -> dict[str, Any]:
    """What a record keeps of (N, J, D) points: for each layer the three measures, and a PCA to two dimensions.

    All are taken on one seeded sample with at most `per_label` points of a label, shuffled and without ids.
    """
    from sklearn.decomposition import PCA

    kept = sample_by_label(labels, per_label)
    labels, layers = labels[kept], []
    if len(kept) < 2:
        return {"labels": labels.tolist(), "layers": []}
    for layer in points[kept].float().unbind(dim=1):
        pca = PCA(2, svd_solver="full")
        x, y = pca.fit_transform(layer.double().numpy()).round(3).T.tolist()
        measures = {
            "alignment": alignment(layer, labels),
            "uniformity": uniformity(layer),
            "silhouette": silhouette(layer, labels),
            "explained": float(pca.explained_variance_ratio_.sum()),
        }
        layers.append(
            {name: None if math.isnan(value) else value for name, value in measures.items()} | {"x": x, "y": y}
        )
    return {"labels": labels.tolist(), "layers": layers}


def without_points(summary: dict[str, Any]) -> dict[str, Any]:
    """The measures alone, which take a hundredth of the room."""
    return {"layers": [{k: v for k, v in layer.items() if k not in ("x", "y")} for layer in summary["layers"]]}
