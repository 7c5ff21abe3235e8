package objects

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"
	strictjson "sigs.k8s.io/json"
)

// subdomainKinds are the built-in kinds whose names must be DNS subdomains.
var subdomainKinds = strings.Fields("ConfigMap Secret ServiceAccount Service PersistentVolumeClaim Pod Deployment StatefulSet DaemonSet Job CronJob Ingress NetworkPolicy")

// decoded is an object as the Go type of its kind.
type decoded struct {
	// typed is nil unless the kind is built in.
	typed runtime.Object
	// unknown has the paths of the fields that the kind does not have.
	unknown []string
	err     error
}

// isComplete reports whether the Go type holds all of the object.
func (d *decoded) isComplete() bool { return d.typed != nil && d.err == nil && len(d.unknown) == 0 }

func (o *Object) decode() *decoded {
	if o.decoded == nil {
		o.decoded = new(decodedOf(o))
	}
	return o.decoded
}

func decodedOf(o *Object) decoded {
	if !o.BuiltIn() {
		return decoded{}
	}
	encoded, errEncoding := json.Marshal(o.Object)
	typed, errKind := scheme.Scheme.New(o.GroupVersionKind())
	if err := errors.Join(errEncoding, errKind); err != nil {
		return decoded{err: err}
	}
	strict, err := strictjson.UnmarshalStrict(encoded, typed, strictjson.DisallowUnknownFields)
	d := decoded{typed: typed, err: err}
	for _, e := range strict {
		if field, ok := e.(strictjson.FieldError); ok { //nolint:errorlint // the library does not wrap it
			d.unknown = append(d.unknown, field.FieldPath())
		}
	}
	return d
}

// UnknownFields returns the paths of the fields that an object's built-in kind does not have. They may be made of values.
func (o *Object) UnknownFields() []string { return o.decode().unknown }

// Faults returns why the API server would refuse an object, for the usual mistakes in values.
// It is not the server's whole validation. No text holds anything of the object.
func (o *Object) Faults() (faults []string) {
	typed, err := o.decode().typed, o.decode().err
	if err != nil {
		return []string{whyUndecodable(err)}
	}
	namedByServer := o.GetName() == "" && o.GetGenerateName() != ""
	needsSubdomain := o.BuiltIn() && slices.Contains(subdomainKinds, o.GetKind())
	if needsSubdomain && !namedByServer && len(validation.IsDNS1123Subdomain(o.GetName())) > 0 {
		faults = append(faults, "metadata.name is not a valid name")
	}
	if len(metavalidation.ValidateLabels(o.GetLabels(), nil)) > 0 {
		faults = append(faults, "metadata.labels has a label that is not valid")
	}
	if service, isService := typed.(*corev1.Service); isService {
		faults = append(faults, serviceFaults(&service.Spec)...)
	} else if typed != nil && o.GroupVersionKind().Group == "apps" && o.field("spec", "template") != nil {
		faults = append(faults, o.workloadFaults()...)
	}
	slices.Sort(faults)
	return slices.Compact(faults)
}

func whyUndecodable(err error) string {
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		given, _, _ := strings.Cut(wrongType.Value, " ") // a number is followed by its digits
		return wrongType.Field + " takes " + typeName(wrongType.Type) + ", and has a value of the type " + given
	} else if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return "data is not base64"
	} else if errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrSuffix) || errors.Is(err, resource.ErrNumeric) {
		return "a quantity is not of the form 100m or 512Mi"
	}
	return "a field cannot be decoded"
}

func typeName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "a map"
	case reflect.Slice:
		return "a list"
	case reflect.String, reflect.Bool:
		return "a " + t.Kind().String()
	default:
		return "an integer"
	}
}

func serviceFaults(spec *corev1.ServiceSpec) (faults []string) {
	if !slices.Contains([]corev1.ServiceType{"", "ClusterIP", "NodePort", "LoadBalancer", "ExternalName"}, spec.Type) {
		faults = append(faults, "spec.type must be ClusterIP, NodePort, LoadBalancer or ExternalName")
	}
	for _, port := range spec.Ports {
		if len(validation.IsValidPortNum(int(port.Port))) > 0 {
			faults = append(faults, "a port must be between 1 and 65535")
		}
	}
	return faults
}

func (o *Object) workloadFaults() (faults []string) {
	var spec struct {
		Replicas int32                  `json:"replicas"`
		Selector *metav1.LabelSelector  `json:"selector"`
		Template corev1.PodTemplateSpec `json:"template"`
	}
	fields, _ := o.field("spec").(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec); err != nil {
		return nil
	}
	if spec.Replicas < 0 {
		faults = append(faults, "spec.replicas is negative")
	}
	if len(metavalidation.ValidateLabels(spec.Template.Labels, nil)) > 0 {
		faults = append(faults, "spec.template.metadata.labels has a label that is not valid")
	}
	chooses, err := metav1.LabelSelectorAsSelector(spec.Selector)
	if err == nil && !chooses.Matches(labels.Set(spec.Template.Labels)) {
		faults = append(faults, "spec.selector does not match the labels of spec.template")
	}
	for _, c := range slices.Concat(spec.Template.Spec.InitContainers, spec.Template.Spec.Containers) {
		faults = append(faults, containerFaults(&c)...)
	}
	return faults
}

func containerFaults(c *corev1.Container) (faults []string) {
	if c.Image == "" {
		faults = append(faults, "a container has no image")
	}
	if !slices.Contains([]corev1.PullPolicy{"", corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}, c.ImagePullPolicy) {
		faults = append(faults, "imagePullPolicy must be Always, IfNotPresent or Never")
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(c.Resources.Requests)), slices.Collect(maps.Keys(c.Resources.Limits))) {
		isStandard := slices.Contains([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}, name)
		if !isStandard && !strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) && !strings.Contains(string(name), "/") {
			faults = append(faults, "a container names a resource other than cpu, memory, ephemeral-storage, hugepages-SIZE or DOMAIN/NAME")
		}
		limit, limited := c.Resources.Limits[name]
		if limited && limit.Cmp(c.Resources.Requests[name]) < 0 {
			faults = append(faults, "a container requests more of a resource than its limit")
		}
	}
	return faults
}
