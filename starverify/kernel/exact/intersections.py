"""The intersections of finished stars with an unsafe set."""

import cython
from cython import Py_ssize_t as Index
from cython import double
from cython.cimports.starverify.kernel.base.blocks import Buffer
from cython.cimports.starverify.kernel.base.layers import Layer
from cython.cimports.starverify.kernel.exact.affine_forms import AffineForms
from cython.cimports.starverify.kernel.exact.unsafe import UnsafeSet
from cython.cimports.starverify.kernel.geometry.predicates import Predicates


@cython.final
@cython.cclass
class Margins:
    """`forms` has three layers: the inputs, a star's outputs, and the margins."""

    forms: AffineForms
    layer: Layer
    star_size: Index

    def __init__(self, forms: AffineForms) -> None:
        self.forms, self.layer = forms, forms.layers[2]
        self.star_size = forms.layers[1].width * (forms.variables + 2)
        forms.activate(0)

    def intersections(
        self, outputs: cython.const[double][::1], predicates: Predicates, unsafe: UnsafeSet
    ):
        """The star, alternative, depth and deepest point of each pair that may meet."""
        found = Buffer()
        for star in range(predicates.count):
            predicates.load(star)
            self.load(cython.address(outputs[star * self.star_size]))
            simplex = predicates.simplex
            self.forms.bound_over_box(self.layer, simplex.lower, simplex.upper)
            for alternative in range(unsafe.count):
                depth = unsafe.depth_in(alternative, self.forms, self.layer, simplex)
                if depth > 0:
                    continue
                record = found.grow(3)
                record[0], record[1], record[2] = star, alternative, depth
                found.add(unsafe.simplex.point, self.forms.variables)
        return found.array().reshape(-1, 3 + self.forms.variables)

    def forms_in(
        self, outputs: cython.const[double][::1], stars: Index, margins: cython.const[Index][::1]
    ):
        """The forms of these margins in each star."""
        found, forms = Buffer(), self.forms
        for star in range(stars):
            self.load(cython.address(outputs[star * self.star_size]))
            for k in range(margins.shape[0]):
                margin = self.layer.first + margins[k]
                form = found.grow(forms.variables + 2)
                forms.read(margin, 1, form)
                form[forms.variables] = forms.center[margin]
                form[forms.variables + 1] = forms.error[margin]
        return found.array().reshape(stars, margins.shape[0], forms.variables + 2)

    @cython.cfunc
    @cython.exceptval(check=False)
    def load(self, outputs: cython.p_const_double) -> cython.void:
        self.forms.assign(1, outputs)
        self.forms.activate(1)
        self.forms.propagate(2)
